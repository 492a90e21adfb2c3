#include <composer/trainer/detail/forward_context.h>

#include <mutex>

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>

namespace composer::detail {

Autocast::Autocast(const State& state)
    : device_(state.device.type()), active_(state.precision != Precision::fp32) {
  if (!active_) return;
  was_enabled_ = at::autocast::is_autocast_enabled(device_);
  previous_type_ = at::autocast::get_autocast_dtype(device_);
  at::autocast::set_autocast_enabled(device_, true);
  at::autocast::set_autocast_dtype(
      device_, state.precision == Precision::amp_fp16 ? at::kHalf : at::kBFloat16);
}

Autocast::~Autocast() {
  if (!active_) return;
  // The cache holds casts of the weights, which the next update makes stale.
  at::autocast::clear_cache();
  at::autocast::set_autocast_enabled(device_, was_enabled_);
  at::autocast::set_autocast_dtype(device_, previous_type_);
}

void seed_default_generator(at::Device device, RandomKey key) {
  // A model on a GPU may draw on the CPU too.
  if (!device.is_cpu()) seed_default_generator(at::kCPU, key);
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(key.bits());
}

}  // namespace composer::detail
