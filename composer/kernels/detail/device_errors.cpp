#include <composer/kernels/detail/device_errors.h>

#include <ATen/ATen.h>

#include <composer/kernels/detail/streams.h>

namespace composer::detail {
namespace {

thread_local DeviceErrors* current = nullptr;

}  // namespace

DeviceErrors::Scope::Scope(DeviceErrors& errors) : outer_(std::exchange(current, &errors)) {}

DeviceErrors::Scope::~Scope() { current = outer_; }

void DeviceErrors::note(const at::Tensor& values, RangeCheck check) {
  const std::pair key(std::string(check.name), check.bound);
  if (!watches_.contains(key)) {
    const auto type = values.is_floating_point() ? at::kFloat : at::kLong;
    watches_.emplace(key, Watch{std::move(check.judge),
                                at::zeros({2}, at::dtype(type).device(values.device()))});
  }
  const Watch& watch = watches_.at(key);
  // All of these pass a NaN on.
  const auto [least, greatest] = at::aminmax(values.detach());
  watch.extremes[0].clamp_max_(least);
  watch.extremes[1].clamp_min_(greatest);
}

void DeviceErrors::raise() const {
  for (const auto& [key, watch] : watches_) watch.judge(watch.extremes.cpu());
}

void DeviceErrors::fetch() {
  if (arrival_ || watches_.empty()) return;
  for (auto& [key, watch] : watches_) {
    if (!watch.fetched.defined()) {
      watch.fetched = at::empty({2}, at::dtype(watch.extremes.dtype()).pinned_memory(true));
    }
    watch.fetched.copy_(watch.extremes, /*non_blocking=*/true);
  }
  const c10::Device device = watches_.begin()->second.extremes.device();
  arrival_.emplace(device.type()).record(current_stream(device));
}

void DeviceErrors::poll() {
  if (!arrival_ || !arrival_->query()) return;
  for (const auto& [key, watch] : watches_) {
    if (watch.fetched.defined()) watch.judge(watch.fetched);
  }
  arrival_.reset();
}

void DeviceErrors::clear() {
  arrival_.reset();
  for (const auto& [key, watch] : watches_) watch.extremes.zero_();
}

void check_on_device(const at::Tensor& values, RangeCheck check) {
  if (values.numel() == 0 || values.is_meta()) return;
  if (current != nullptr) return current->note(values, std::move(check));
  DeviceErrors own;
  own.note(values, std::move(check));
  own.raise();
}

void raise_device_errors() {
  if (current != nullptr) current->raise();
}

}  // namespace composer::detail
