// Batches of text come in two spellings, with fields of [rows, tokens].
//
// Hugging Face's has `input_ids`, `labels` (not shifted; negative ones are ignored) and perhaps
// `attention_mask`. Pax's has `ids`, `labels` (shifted), and perhaps `paddings`, `weights`,
// `segment_ids` and `segment_pos`; their names may begin with `tgt.`, and a source's with `src.`.
// The functions here throw Error if a field is missing or misshapen.
#pragma once

#include <composer/base/export.h>
#include <composer/core/batch.h>
#include <composer/nn/attention.h>

namespace composer {

/// What a language model, or a decoder, reads.
COMPOSER_API nn::Tokens target_tokens(const Batch& batch);
/// What an encoder reads.
COMPOSER_API nn::Tokens source_tokens(const Batch& batch);

/// What the logits at each place are judged by. Both tensors are [rows, tokens].
struct TokenTargets {
  /// 0 where the weight is.
  at::Tensor labels;
  at::Tensor weights;
  /// The share of each target that is spread evenly over the whole vocabulary.
  double smoothing = 0;
};

/// For a model that predicts the token after each.
COMPOSER_API TokenTargets next_token_targets(const Batch& batch);
/// For a model that predicts the token in each place.
COMPOSER_API TokenTargets masked_token_targets(const Batch& batch);

}  // namespace composer
