#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <composer/core/algorithm.h>
#include <composer/core/shards.h>

namespace composer {

/// Moves the parameters a distance of `rho` along their gradients, calls `compute`, which must
/// replace the gradients, and puts the weights back exactly (Foret et al., 2021).
COMPOSER_API void compute_sharpness_aware_gradients(at::TensorList parameters,
                                                    const std::function<void()>& compute,
                                                    double rho, double epsilon = 1e-12,
                                                    const Shards& shards = {});

struct SAMHparams {
  double rho = 0.05;
  double epsilon = 1e-12;
  int64_t interval = 1;

  void describe(Schema& s) {
    s.field("rho", rho, "How far uphill the gradient is taken").at_least(0);
    s.field("epsilon", epsilon, "Added to the gradient's norm before dividing by it").above(0);
    s.field("interval", interval, "Applies to the last of every this many batches").at_least(1);
  }
};

class COMPOSER_API SAM : public Plugin<SAM, Algorithm, SAMHparams> {
 public:
  static constexpr PluginInfo info{"sam", "Seeks flat minima, with a second pass over the batch"};
  using Plugin::Plugin;

  bool match(Event event, const State& /*state*/) const override {
    return event == Event::fit_start;
  }
  void apply(Event event, State& state) override;
  bool capturable(const State& state) const override;
  void compute_gradients(State& state, const std::function<void()>& compute) override;
  std::optional<std::string> conflict_with(const Algorithm& other) const override;
};

}  // namespace composer
