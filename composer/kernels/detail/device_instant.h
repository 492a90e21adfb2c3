#pragma once

#include <chrono>
#include <memory>

#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace composer::detail {

/// When a device finishes the work that it has been given so far. Taking one does not wait.
class DeviceInstant {
 public:
  explicit DeviceInstant(c10::Device device) {
    if (device.is_cpu()) return;
    // Only the backend's own kind of event keeps time.
    event_ = std::make_unique<c10::Event>(device.type(), c10::EventFlag::BACKEND_DEFAULT);
    event_->record(c10::impl::VirtualGuardImpl(device.type()).getStream(device));
  }

  bool has_passed() const { return !event_ || event_->query(); }
  void wait() const {
    if (event_) event_->synchronize();
  }

  /// Waits for the device, unless this has passed. It must be the device of `earlier`.
  double ms_since(const DeviceInstant& earlier) const {
    if (!event_) return std::chrono::duration<double, std::milli>(time_ - earlier.time_).count();
    if (!has_passed()) wait();
    return earlier.event_->elapsedTime(*event_);
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
  std::unique_ptr<c10::Event> event_;
};

}  // namespace composer::detail
