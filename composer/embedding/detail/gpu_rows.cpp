#include <composer/embedding/detail/gpu_rows.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>

#include <composer/embedding/detail/aten_rows.h>
#include <composer/embedding/detail/table_kernels.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

/// Null if ATen is to do the work.
const TableKernels* kernels_for(const EmbeddingTable& table) {
  const bool wanted = table.fast_paths() && uses_cuda_kernels(table.weight().device());
  return wanted ? gpu_runtime().table_kernels : nullptr;
}

const float* floats_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}

/// The microbatches, as the one batch that they were cut from.
GpuLookup joined(std::span<const GpuLookup> lookups) {
  if (lookups.size() == 1) return lookups.front();
  const bool is_weighted = std::ranges::any_of(
      lookups, [](const GpuLookup& lookup) { return lookup.bags.weights().defined(); });
  std::vector<at::Tensor> ids;
  std::vector<at::Tensor> lengths;
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> gradients;
  for (const auto& [bags, gradient] : lookups) {
    ids.push_back(bags.values());
    lengths.push_back(bags.lengths());
    gradients.push_back(gradient);
    if (!is_weighted) continue;
    weights.push_back(bags.weights().defined() ? bags.weights()
                                               : at::ones_like(bags.values(), at::kFloat));
  }
  return {{at::cat(ids), at::cat(lengths), is_weighted ? at::cat(weights) : at::Tensor()},
          at::cat(gradients)};
}

SortedUses sort_uses(const EmbeddingTable& table, const JaggedTensor& bags) {
  const at::Tensor offsets = upload(bags.offsets(), table.weight().device());
  const auto [ids, places] =
      at::sort(bags.values(), /*stable=*/true, /*dim=*/0, /*descending=*/false);
  SortedUses uses{.ids = ids,
                  .bags = at::searchsorted(offsets.slice(0, 1), places, /*out_int32=*/false,
                                           /*right=*/true)};
  if (table.options().pooling == Pooling::mean) {
    uses.factors = offsets.diff().index_select(0, uses.bags).to(at::kFloat).reciprocal_();
  } else if (bags.weights().defined()) {
    uses.factors = bags.weights().index_select(0, places);
  }
  return uses;
}

}  // namespace

void pool_on_gpu(const EmbeddingTable& table, const JaggedTensor& bags, const at::Tensor& pooled) {
  const at::NoGradGuard no_grad;
  if (bags.values().numel() == 0) {
    pooled.zero_();
    return;
  }
  const at::Tensor offsets = upload(bags.offsets(), pooled.device());
  const TableKernels* const kernels = kernels_for(table);
  if (kernels == nullptr) return pool_with_aten(table, bags, offsets, pooled);
  kernels->pool(
      {.table = rows_of(table),
       .bags = bags.rows(),
       .offsets = offsets.const_data_ptr<int64_t>(),
       .ids = bags.values().const_data_ptr<int64_t>(),
       .factors = floats_of(bags.weights()),
       .is_mean = table.options().pooling == Pooling::mean,
       .pooled = pooled.mutable_data_ptr<float>(),
       .stride = pooled.stride(0)},
      {.reads = {table.weight(), offsets, bags.values(), bags.weights()}, .writes = {pooled}});
}

void update_on_gpu(const EmbeddingTable& table, const RowStep& step,
                   std::span<const GpuLookup> lookups) {
  if (lookups.empty()) return;
  const at::NoGradGuard no_grad;
  const auto [bags, gradient] = joined(lookups);
  if (bags.values().numel() == 0) return;
  const SortedUses uses = sort_uses(table, bags);
  const TableKernels* const kernels = kernels_for(table);
  if (kernels == nullptr) return update_with_aten(table, step, uses, gradient);
  kernels->update({.table = rows_of(table),
                   .step = step,
                   .uses = uses.ids.numel(),
                   .ids = uses.ids.const_data_ptr<int64_t>(),
                   .bags = uses.bags.const_data_ptr<int64_t>(),
                   .factors = floats_of(uses.factors),
                   .gradient = floats_of(gradient),
                   .stride = gradient.stride(0)},
                  {.reads = {uses.ids, uses.bags, uses.factors, gradient},
                   .writes = {table.weight(), table.first_moment(), table.second_moment()}});
}

}  // namespace composer::detail
