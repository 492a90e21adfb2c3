#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <c10/core/Stream.h>

#include <composer/callbacks/detail/trace.h>
#include <composer/kernels/detail/device_instant.h>

namespace composer::detail {

/// The work that one stream of a GPU has between two of its instants.
struct GpuRange {
  std::string category;
  std::string name;
  c10::Stream stream;
  DeviceInstant start;
  DeviceInstant end;
};

/// Ranges whose times are read only at the end, so that recording does not wait for the GPU.
class GpuTimeline {
 public:
  /// Waits for the GPU, to set its clock against the host's.
  explicit GpuTimeline(c10::Device device);

  void add(GpuRange range) { ranges_.push_back(std::move(range)); }
  int64_t size() const { return std::ssize(ranges_); }
  /// Waits for the ranges, and shows each stream as a thread.
  void move_to(Trace& trace);

 private:
  int64_t host_time(const DeviceInstant& instant) const;

  DeviceInstant origin_;
  int64_t origin_time_;
  std::vector<GpuRange> ranges_;
};

}  // namespace composer::detail
