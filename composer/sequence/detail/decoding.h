// Between batches and the search.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <composer/core/batch.h>
#include <composer/core/stateful.h>
#include <composer/sequence/detail/search.h>

namespace composer::detail {

using Ids = std::vector<int64_t>;

/// Marks a batch of prompts, which are continued whole. It keys each row's draws.
inline constexpr std::string_view prompt_numbers = "prompt_numbers";

/// A batch of prompts, on the CPU. With a `begin_id` they are sources, and the targets hold that.
Batch batch_of_prompts(const std::vector<Ids>& prompts, std::optional<int64_t> begin_id);

/// Each row's tokens, without the padding.
COMPOSER_API std::vector<Ids> real_ids(const nn::Tokens& tokens);

/// What decoding a batch will do.
class DecodingPlan {
 public:
  /// Throws if it cannot be done, without running the network. `encoder` may be null.
  DecodingPlan(const Batch& batch, const DecoderHparams& hparams, const nn::Transformer& decoder,
               const nn::Transformer* encoder);

  const std::vector<Prefix>& prefixes() const { return prefixes_; }
  /// The outputs of decoding, from what the search has made of the prefixes.
  NamedTensors outputs(const std::vector<Decoded>& rows) const;

 private:
  const Batch& batch_;
  int64_t seqlen_;
  bool has_source_;
  std::vector<Ids> originals_;
  /// As drawn: unlike a Prefix, one may be 0, or more than `seqlen`.
  std::vector<int64_t> prefix_lengths_;
  std::vector<Prefix> prefixes_;
};

}  // namespace composer::detail
