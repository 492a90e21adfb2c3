#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <composer/algorithms/mixing.h>
#include <composer/base/random.h>
#include <composer/core/algorithm.h>

namespace composer {

/// The draws of MixUp (Zhang et al., 2018), for `mix_values` and `mix_labels`. The share is at most
/// a half.
COMPOSER_API Pairing draw_mixup(int64_t samples, double alpha, RandomStream& random);

struct MixUpHparams {
  double alpha = 0.2;
  bool interpolate_loss = false;
  std::string input_key = "0";
  std::string target_key = "1";

  void describe(Schema& s) {
    s.field("alpha", alpha, "The share is drawn from Beta(alpha, alpha); 0 mixes nothing")
        .at_least(0);
    s.field("interpolate_loss", interpolate_loss, "Mix the losses, not the targets");
    s.field("input_key", input_key, "The name or position of the batch's inputs");
    s.field("target_key", target_key, "The name or position of the batch's targets");
    s.check(input_key != target_key, "target_key", "is the same as input_key; name another field");
  }
};

class COMPOSER_API MixUp : public Plugin<MixUp, Algorithm, MixUpHparams> {
 public:
  static constexpr PluginInfo info{"mixup", "Trains on blends of two samples and their targets"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  /// The partners' loss must see all that other algorithms do to the targets.
  int priority() const override { return hparams().interpolate_loss ? -10 : 0; }
  std::optional<std::string> conflict_with(const Algorithm& other) const override;

 private:
  /// Of the present batch.
  double share_ = 0;
};

}  // namespace composer
