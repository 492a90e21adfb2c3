#include <composer/sequence/detail/token_scores.h>

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/device_errors.h>
#include <composer/kernels/id_range.h>
#include <composer/kernels/linear_cross_entropy.h>

namespace composer::detail {
namespace {

kernels::CrossEntropies cross_entropies(const Outputs& outputs, const TokenTargets& targets) {
  const DeferredLogits* head = outputs.deferred("logits");
  const int64_t vocab_size = head != nullptr ? head->weight.size(0) : outputs["logits"].size(-1);
  const auto judge = [vocab_size](const at::Tensor& labels) {
    if (const auto stray = kernels::id_outside(labels, vocab_size)) {
      throw Error(
          "the label {} is out of range, since the model's vocab_size is {}; raise that, or use "
          "the model's own tokenizer",
          *stray, vocab_size);
    }
  };
  const kernels::WeightedLabels flat{
      checked_ids(targets.labels.flatten(), vocab_size, "token label", judge),
      targets.weights.flatten(), targets.smoothing};
  if (head == nullptr) return kernels::cross_entropies(outputs["logits"].flatten(0, -2), flat);
  return kernels::linear_cross_entropies(head->hidden.flatten(0, -2), head->weight, head->bias,
                                         flat);
}

}  // namespace

at::Tensor TokenScores::mean() const { return sum / at::where(weight != 0, weight, 1); }

TokenScores score_tokens(const Outputs& outputs, const TokenTargets& targets) {
  const auto [sum, each, likeliest] = cross_entropies(outputs, targets);
  return {sum, targets.weights.sum(), each.view_as(targets.labels),
          likeliest.view_as(targets.labels)};
}

TokenScores shared_token_scores(const Outputs& outputs, const TokenTargets& targets,
                                TokenTargets (*origin)(const Batch&)) {
  if (at::GradMode::is_enabled()) return score_tokens(outputs, targets);
  const std::string key = fmt::format("token scores of {} at {}",
                                      reinterpret_cast<uintptr_t>(origin), targets.smoothing);
  const std::vector<at::Tensor>& parts = outputs.remember(key, [&] {
    const auto [sum, weight, each, likeliest] = score_tokens(outputs, targets);
    return std::vector{sum, weight, each, likeliest};
  });
  return {parts[0], parts[1], parts[2], parts[3]};
}

}  // namespace composer::detail
