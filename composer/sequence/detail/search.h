#pragma once

#include <cstdint>
#include <vector>

#include <composer/base/random.h>
#include <composer/nn/transformer.h>
#include <composer/sequence/decoder_hparams.h>

namespace composer::detail {

/// Stands in `logprobs` where a token has none.
inline constexpr float no_logprob = 1;

/// How a row begins: with at least one token, and at most `max_length`.
struct Prefix {
  std::vector<int64_t> ids;
  /// Of the whole row.
  int64_t max_length = 0;
  RandomKey key;
};

/// A whole row.
struct Decoded {
  std::vector<int64_t> ids;
  std::vector<float> logprobs;
};

struct SearchOptions {
  SearchHparams hparams;
  int64_t eos_id = -1;
  /// Without this, `logprobs` means nothing, and the prefix needs no logits.
  bool wants_logprobs = true;
};

/// Continues each prefix until a new token is `eos_id` or the row is full. Its result does not
/// depend on the others, apart from rounding. `memory` has a row for each, or is empty.
std::vector<Decoded> search(nn::Transformer& decoder, nn::Memory memory,
                            const std::vector<Prefix>& prefixes, const SearchOptions& options);

}  // namespace composer::detail
