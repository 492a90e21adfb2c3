#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/batch.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>
#include <composer/sequence/decoder_hparams.h>

namespace composer {

struct COMPOSER_API GenerateHparams {
  std::vector<std::string> prompts;
  std::optional<Time> interval;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> max_new_tokens;
  std::optional<int64_t> eos_token_id;
  SearchHparams search;

  void describe(Schema& s);
};

/// Continues some prompts with a LanguageModel, at each interval and when training ends. The texts
/// go to the loggers as notices, and into `generations.jsonl` in the run's folder.
class COMPOSER_API Generate : public Plugin<Generate, Callback, GenerateHparams> {
 public:
  static constexpr PluginInfo info{"generate", "Logs what a language model makes of some prompts"};
  explicit Generate(const GenerateHparams& settings, const Context& context = {});

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  void start(const State& state);
  void sample(const State& state);
  void report(const State& state, const std::vector<std::string>& texts) const;

  DecoderHparams decoding_;
  /// Empty without a run's folder.
  std::filesystem::path file_;
  Batch prompts_;
  Timestamp last_look_;
  int64_t sampled_at_batch_ = -1;
};

}  // namespace composer
