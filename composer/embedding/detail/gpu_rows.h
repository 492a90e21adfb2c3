// A table's lookup and update on a GPU, by ATen's operators or by our kernels. The host does not
// wait for either. Ids, weights and gradients are checked, and on the table's device.
#pragma once

#include <span>

#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/table.h>

namespace composer::detail {

inline TableRows rows_of(const EmbeddingTable& table) {
  const at::Tensor& weight = table.weight();
  return {weight.mutable_data_ptr(), weight.scalar_type() == at::kHalf, weight.size(1),
          table.part().rows.begin, table.part().columns.begin};
}

struct GpuLookup {
  JaggedTensor bags;
  at::Tensor gradient;
};

void pool_on_gpu(const EmbeddingTable& table, const JaggedTensor& bags, const at::Tensor& pooled);
void update_on_gpu(const EmbeddingTable& table, const RowStep& step,
                   std::span<const GpuLookup> lookups);

}  // namespace composer::detail
