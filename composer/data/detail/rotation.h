#pragma once

#include <cstddef>
#include <exception>
#include <utility>
#include <vector>

namespace composer::detail {

/// A ring of buffers that a device reads while the host goes on. Each is kept until its event has
/// happened, so the host can be ahead by only as many as there are. `Event` is like c10::Event.
template <class Buffer, class Event>
class Rotation {
 public:
  template <class... EventArguments>
  explicit Rotation(size_t size, const EventArguments&... arguments) : buffers_(size) {
    events_.reserve(size);
    for (size_t i = 0; i < size; ++i) events_.emplace_back(arguments...);
  }
  Rotation(const Rotation&) = delete;
  Rotation& operator=(const Rotation&) = delete;

  ~Rotation() {
    try {
      for (const Event& event : events_) wait(event);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // A device that has failed reads no more.
    }
  }

  /// Keeps `buffer` in place of the oldest, once the device has finished with that. The caller must
  /// record the returned event after the work that reads `buffer`.
  Event& keep(Buffer buffer) {
    const size_t slot = turn_++ % events_.size();
    wait(events_[slot]);
    buffers_[slot] = std::move(buffer);
    return events_[slot];
  }

 private:
  static void wait(const Event& event) {
    if (!event.query()) event.synchronize();
  }

  std::vector<Buffer> buffers_;
  std::vector<Event> events_;
  size_t turn_ = 0;
};

}  // namespace composer::detail
