#pragma once

#include <string_view>

#include <composer/core/callback.h>
#include <composer/kernels/detail/device_errors.h>

namespace composer::detail {

/// Throws the errors that a GPU has found: soon in training, and before any result is given out.
/// It must be the first callback.
class DeviceErrorWatch : public Callback {
 public:
  explicit DeviceErrorWatch(DeviceErrors& of_training) : of_training_(of_training) {}

  std::string_view name() const override { return "device_errors"; }
  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  void between_steps(State& state, const Boundary& boundary) override;

 private:
  DeviceErrors& of_training_;
};

}  // namespace composer::detail
