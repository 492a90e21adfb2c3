#include <composer/callbacks/detail/gpu_timeline.h>

#include <cmath>
#include <unordered_map>

#include <fmt/format.h>

namespace composer::detail {
namespace {

/// Beyond the ids of Linux's threads.
constexpr int64_t first_stream_thread = 10'000'000;

int64_t time_of_reaching(const DeviceInstant& instant) {
  instant.wait();
  return trace_time();
}

}  // namespace

GpuTimeline::GpuTimeline(c10::Device device)
    : origin_(device), origin_time_(time_of_reaching(origin_)) {}

void GpuTimeline::move_to(Trace& trace) {
  std::unordered_map<c10::Stream, int64_t> numbers;
  for (GpuRange& range : std::exchange(ranges_, {})) {
    const auto [entry, is_new] = numbers.try_emplace(range.stream, std::ssize(numbers));
    const int64_t thread = first_stream_thread + entry->second;
    if (is_new) trace.thread_names[thread] = fmt::format("GPU stream {}", entry->second);
    trace.spans.push_back({std::move(range.category), std::move(range.name), thread,
                           host_time(range.start), host_time(range.end)});
  }
}

int64_t GpuTimeline::host_time(const DeviceInstant& instant) const {
  return origin_time_ + std::llround(instant.ms_since(origin_) * 1e6);
}

}  // namespace composer::detail
