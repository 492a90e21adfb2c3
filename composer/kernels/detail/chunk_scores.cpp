#include <composer/kernels/detail/chunk_scores.h>

#include <limits>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>
#include <composer/kernels/detail/exponentials.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/loss_kernels.h>

namespace composer::kernels::detail {
namespace {

using composer::detail::divide_up;
using composer::detail::gpu_runtime;
using composer::detail::has_float_type;
using composer::detail::uses_cuda_kernels;

constexpr int64_t least_logits_per_thread = 1 << 14;

void score_with_simd(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  const int64_t classes = logits.size(1);
  auto* const rows = logits.mutable_data_ptr<float>();
  const auto* const labels = chunk.targets.labels.const_data_ptr<int64_t>();
  const auto* const weights = chunk.targets.weights.const_data_ptr<float>();
  const auto smoothing = static_cast<float>(chunk.targets.smoothing);
  auto* const each = chunk.each.mutable_data_ptr<float>();
  auto* const likeliest = chunk.likeliest.mutable_data_ptr<int64_t>();
  const int64_t grain = divide_up(least_logits_per_thread, classes);
  at::parallel_for(0, logits.size(0), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const RowScore score = score_row({rows + (i * classes), static_cast<size_t>(classes)},
                                       {labels[i], weights[i], smoothing}, differentiate);
      each[i] = score.cross_entropy;
      likeliest[i] = score.likeliest;
    }
  });
}

void score_with_aten(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  const auto& [labels, weights, smoothing] = chunk.targets;
  const at::Tensor logs = logits.log_softmax(1, chunk.each.scalar_type());
  const at::Tensor places = labels.unsqueeze(1);
  const at::Tensor counts = weights != 0;
  at::Tensor each = logs.gather(1, places).squeeze(1) * (smoothing - 1);
  if (smoothing > 0) each -= logs.mean(1) * smoothing;
  chunk.each.copy_(at::where(counts, each, 0));
  chunk.likeliest.copy_(logits.argmax(1) * counts);
  if (!differentiate) return;
  logs.exp_().sub_(smoothing / static_cast<double>(logits.size(1)));
  logs.scatter_add_(1, places, at::full_like(places, smoothing - 1, logs.options()));
  logits.copy_(logs.mul_(weights.unsqueeze(1)));
}

/// On a GPU each pass over the logits costs its bytes, so all but softmax's are in their own type,
/// and the loss comes from a few numbers of each row.
void score_in_few_passes(at::Tensor logits, const Chunk& chunk, bool differentiate) {
  const auto& [labels, weights, smoothing] = chunk.targets;
  const at::ScalarType precise = chunk.each.scalar_type();
  const at::Tensor places = labels.unsqueeze(1);
  logits.slice(1, chunk.classes).fill_(-std::numeric_limits<double>::infinity());
  const auto [greatest, likeliest] = logits.max(1, /*keepdim=*/true);
  const at::Tensor chances = logits.softmax(1, precise);

  const at::Tensor top = greatest.to(precise);
  at::Tensor shortfall = top - logits.gather(1, places);
  if (smoothing > 0) {
    const at::Tensor mean = logits.slice(1, 0, chunk.classes).mean(1, /*keepdim=*/true, precise);
    shortfall = (shortfall * (1 - smoothing)).add_(top - mean, smoothing);
  }
  // The label's own chance may have underflowed, but not the greatest.
  const at::Tensor each = shortfall - chances.gather(1, likeliest).log();
  const at::Tensor ignored = weights == 0;
  chunk.each.copy_(each.squeeze(1)).masked_fill_(ignored, 0);
  chunk.likeliest.copy_(likeliest.squeeze(1)).masked_fill_(ignored, 0);
  if (!differentiate) return;

  if (smoothing > 0) chances.sub_(smoothing / static_cast<double>(chunk.classes));
  chances.scatter_add_(1, places, at::full_like(places, smoothing - 1, chances.options()));
  at::mul_out(logits, chances, weights.unsqueeze(1));
}

void score_with_kernel(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  gpu_runtime().loss_kernels->score_rows({.logits = logits,
                                          .classes = chunk.classes,
                                          .labels = chunk.targets.labels,
                                          .weights = chunk.targets.weights,
                                          .smoothing = chunk.targets.smoothing,
                                          .differentiate = differentiate,
                                          .cross_entropies = chunk.each,
                                          .likeliest = chunk.likeliest});
}

bool has_kernel(const at::Tensor& logits) {
  return uses_cuda_kernels(logits.device()) && has_float_type(logits);
}

}  // namespace

void score_chunk(const at::Tensor& logits, const Chunk& chunk, bool differentiate) {
  if (has_kernel(logits)) return score_with_kernel(logits, chunk, differentiate);
  if (!logits.is_cpu()) return score_in_few_passes(logits, chunk, differentiate);
  const bool has_simd = logits.scalar_type() == at::kFloat;
  (has_simd ? score_with_simd : score_with_aten)(logits, chunk, differentiate);
}

}  // namespace composer::kernels::detail
