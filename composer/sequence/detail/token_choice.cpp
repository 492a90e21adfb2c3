#include <composer/sequence/detail/token_choice.h>

#include <algorithm>
#include <span>
#include <tuple>

#include <ATen/ATen.h>

namespace composer::detail {

at::Tensor likeliest_tokens(const at::Tensor& logits) {
  if (!logits.is_cpu() || !logits.is_contiguous()) return logits.argmax(1, /*keepdim=*/true);
  // On a CPU amax is vectorised and argmax is not, so finding the value again is the faster way.
  const at::Tensor highest = logits.amax(1);
  at::Tensor tokens = at::empty({logits.size(0), 1}, at::kLong);
  const int64_t vocab_size = logits.size(1);
  for (int64_t i = 0; i < logits.size(0); ++i) {
    const std::span row(logits.const_data_ptr<float>() + (i * vocab_size), vocab_size);
    const auto found = std::ranges::find(row, highest.const_data_ptr<float>()[i]);
    // NaN equals nothing.
    tokens.mutable_data_ptr<int64_t>()[i] = found == row.end() ? 0 : found - row.begin();
  }
  return tokens;
}

at::Tensor sampled_tokens(const at::Tensor& logits, const SearchHparams& hparams,
                          at::ArrayRef<double> uniforms) {
  const int64_t vocab_size = logits.size(1);
  const int64_t count = hparams.top_k > 0 ? std::min(hparams.top_k, vocab_size) : vocab_size;
  at::Tensor candidates = logits;
  at::Tensor tokens;
  if (count < vocab_size || hparams.top_p < 1) std::tie(candidates, tokens) = logits.topk(count);

  at::Tensor chances = (candidates.to(at::kDouble) / hparams.temperature).softmax(1);
  if (hparams.top_p < 1) chances = chances * (chances.cumsum(1) - chances < hparams.top_p);
  const at::Tensor sums = chances.cumsum(1);
  const at::Tensor targets =
      at::tensor(uniforms).to(sums.device()).unsqueeze(1) * sums.slice(1, -1);
  const at::Tensor places =
      at::searchsorted(sums, targets, /*out_int32=*/false, /*right=*/true).clamp_max(count - 1);
  return tokens.defined() ? tokens.gather(1, places) : places;
}

}  // namespace composer::detail
