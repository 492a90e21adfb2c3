// What the algorithms that change the model have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <composer/algorithms/detail/run_rules.h>
#include <composer/core/algorithm.h>
#include <composer/hparams/dump.h>

namespace composer::detail {

/// Each has a priority of its own, so the model does not depend on the listed order. Those that
/// wrap a convolution come before those that turn it into something else.
enum class SurgeryPriority : uint8_t {
  alibi = 95,
  gated_linear_units = 90,
  blurpool = 80,
  squeeze_excite = 70,
  factorize = 60,
  weight_standardization = 50,
  ghost_batchnorm = 40,
  low_precision_groupnorm = 30,
  low_precision_layernorm = 25,
  gyro_dropout = 20,
  stochastic_depth = 10,
};

COMPOSER_API std::optional<std::string> surgery_conflict(const Algorithm& surgery,
                                                         const Algorithm& other);

/// Logs once in a run, however often it restarts.
void log_layer_count(State& state, std::string_view key, int64_t count);

/// Applies at `init`, and is remembered by checkpoints.
template <class Self, class H, SurgeryPriority Priority>
class SurgeryAlgorithm : public Plugin<Self, Algorithm, H> {
 public:
  using Plugin<Self, Algorithm, H>::Plugin;

  bool match(Event event, const State& /*state*/) const override { return event == Event::init; }
  int priority() const override { return static_cast<int>(Priority); }
  std::optional<std::string> surgery() const override { return composer::dump(this->hparams()); }
  std::optional<std::string> conflict_with(const Algorithm& other) const override {
    return surgery_conflict(*this, other);
  }
};

}  // namespace composer::detail
