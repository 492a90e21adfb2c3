// Streams and events, as vector clocks.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <tests/device/simulator/machine.h>

namespace composer::test::simulator {
namespace {

thread_local c10::DeviceIndex device_index = 0;
thread_local std::array<c10::StreamId, device_count> stream_ids{};

void join(Clock& clock, const Clock& other) {
  for (const auto& [stream, launches] : other) clock[stream] = std::max(clock[stream], launches);
}

bool follows(Clock& clock, const Clock& other) {
  return std::ranges::all_of(other,
                             [&](const auto& one) { return clock[one.first] >= one.second; });
}

void wait_until(const Clock& clock) {
  TORCH_CHECK(current_capture() == nullptr, "the host may not wait while its stream is capturing");
  ++machine().counts.waits;
  join(machine().host, clock);
}

struct Event {
  Clock clock;
  std::chrono::steady_clock::time_point time;
};

c10::Stream stream_of(c10::Device device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, device.has_index() ? device : current_device(), id);
}

class Streams final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return device_type; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count; }
  c10::Device getDevice() const override { return current_device(); }
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() < device_count, "there is no ", device);
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) device_index = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device earlier = getDevice();
    setDevice(device);
    return earlier;
  }

  c10::Stream getStream(c10::Device device) const override {
    return stream_of(device, stream_ids.at(device.has_index() ? device.index() : device_index));
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return stream_of(device, 0); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    static std::atomic<c10::StreamId> last = 0;
    return stream_of(device, ++last);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_of(stream.device(),
                     std::exchange(stream_ids.at(stream.device_index()), stream.id()));
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    const std::scoped_lock lock(machine().mutex);
    wait_until(machine().streams[key_of(stream)]);
  }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { wait_for_device(); }
  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    c10::getDeviceAllocator(device_type)->recordStream(data, stream);
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    const std::scoped_lock lock(machine().mutex);
    if (*event == nullptr) *event = new Event;
    *static_cast<Event*>(*event) = {machine().streams[key_of(stream)],
                                    std::chrono::steady_clock::now()};
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    const std::scoped_lock lock(machine().mutex);
    if (event == nullptr) return;
    join(machine().streams[key_of(stream)], static_cast<Event*>(event)->clock);
  }
  bool queryEvent(void* event) const override {
    const std::scoped_lock lock(machine().mutex);
    if (event != nullptr) join(machine().host, static_cast<Event*>(event)->clock);
    return true;
  }
  void synchronizeEvent(void* event) const override {
    const std::scoped_lock lock(machine().mutex);
    if (event != nullptr) wait_until(static_cast<Event*>(event)->clock);
  }
  double elapsedTime(void* first, void* second, c10::DeviceIndex /*index*/) const override {
    return std::chrono::duration<double, std::milli>(static_cast<Event*>(second)->time -
                                                     static_cast<Event*>(first)->time)
        .count();
  }
};

}  // namespace

void install_streams() { c10::impl::registerDeviceGuard(device_type, new Streams); }

int64_t key_of(const c10::Stream& stream) {
  return (stream.id() * device_count) + stream.device_index();
}

c10::Device current_device() { return {device_type, device_index}; }

int64_t current_stream_key() { return key_of(Streams().getStream(current_device())); }

Capture* current_capture() {
  Capture* const capture = machine().capture;
  return capture != nullptr && capture->stream == current_stream_key() ? capture : nullptr;
}

void note_launch(const std::map<Block*, bool>& accesses) {
  const int64_t stream = current_stream_key();
  Clock& clock = machine().streams[stream];
  join(clock, machine().host);
  const int64_t number = ++clock[stream];
  TORCH_CHECK(follows(clock, std::exchange(machine().debts[stream], {})),
              "a tensor was freed while another stream may be using it; call record_stream");
  for (const auto& [block, writes] : accesses) {
    TORCH_CHECK(follows(clock, block->written) && (!writes || follows(clock, block->read)),
                "two streams race for a tensor; make one wait for the other");
    (writes ? block->written : block->read)[stream] = number;
  }
}

void wait_for_stream() {
  const std::scoped_lock lock(machine().mutex);
  wait_until(machine().streams[current_stream_key()]);
}

void wait_for_device() {
  const std::scoped_lock lock(machine().mutex);
  Clock all;
  for (const auto& [stream, clock] : machine().streams) join(all, clock);
  wait_until(all);
}

}  // namespace composer::test::simulator
