// A table's lookup and update in plain ATen: the reference for the kernels of warp_rows.h. No shape
// depends on a value, so the host never waits, and nothing is added up in an order left to chance.
#pragma once

#include <composer/embedding/detail/row_kernels.h>
#include <composer/embedding/table.h>

namespace composer::detail {

/// A batch's occurrences of rows, sorted by id, and for each id in the order in which they came.
struct SortedUses {
  at::Tensor ids;
  at::Tensor bags;
  /// What each counts for in its bag. Undefined if that is 1.
  at::Tensor factors;
};

/// `offsets` are those of the bags, on the table's device. There must be an id.
void pool_with_aten(const EmbeddingTable& table, const JaggedTensor& bags,
                    const at::Tensor& offsets, const at::Tensor& pooled);
/// `gradient` has a row for each bag. There must be a use.
void update_with_aten(const EmbeddingTable& table, const RowStep& step, const SortedUses& uses,
                      const at::Tensor& gradient);

}  // namespace composer::detail
