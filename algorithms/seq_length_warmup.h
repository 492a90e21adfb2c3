#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <composer/base/timeline.h>
#include <composer/core/algorithm.h>
#include <composer/core/batch.h>

namespace composer {

struct COMPOSER_API SeqLengthWarmupHparams {
  double duration = 0.3;
  int64_t min_seq_length = 8;
  int64_t max_seq_length = 1024;
  int64_t step_size = 8;
  bool truncate = true;
  bool preserve_end_of_sequence = false;

  void describe(Schema& s);
};

/// The schedule's length for the batch that starts at `now`.
COMPOSER_API int64_t warmup_sequence_length(const Timeline& timeline, const Timestamp& now,
                                            const SeqLengthWarmupHparams& hparams);

/// Keeps the first `length` tokens of each row of text. With `keeps_end`, a row that is cut ends
/// with its last real token. Throws ConfigError if the batch has no token ids.
COMPOSER_API Batch truncate_sequences(const Batch& batch, int64_t length, bool keeps_end = false);

/// Joins rows that are longer than `length` and cuts them anew, dropping the few tokens left over.
/// Throws ConfigError unless each field has a value for each token.
COMPOSER_API Batch reshape_sequences(const Batch& batch, int64_t length);

class COMPOSER_API SeqLengthWarmup
    : public Plugin<SeqLengthWarmup, Algorithm, SeqLengthWarmupHparams> {
 public:
  static constexpr PluginInfo info{"seq_length_warmup",
                                   "Starts on short sequences, and grows them to full length"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;
};

}  // namespace composer
