// From float logits [rows, vocabulary] to one token for each row, as [rows, 1].
#pragma once

#include <ATen/core/Tensor.h>

#include <composer/sequence/decoder_hparams.h>

namespace composer::detail {

/// The first of the highest.
at::Tensor likeliest_tokens(const at::Tensor& logits);

/// A draw at the temperature, after `top_k` and then `top_p`. Each row has a number in [0, 1).
at::Tensor sampled_tokens(const at::Tensor& logits, const SearchHparams& hparams,
                          at::ArrayRef<double> uniforms);

}  // namespace composer::detail
