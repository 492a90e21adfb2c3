// What the machine and the allocators report about themselves.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <c10/core/Device.h>

#include <composer/base/export.h>

namespace composer::detail {

using Statistics = std::map<std::string, double, std::less<>>;

/// By the names of `torch.cuda.memory_stats`. A CPU has three of them, while our allocator serves
/// it.
Statistics allocator_statistics(c10::Device device);
/// All that an accelerator's allocator reports, as zeros.
Statistics blank_allocator_statistics();

/// Of the whole GPU, with what other processes hold: `total`, `used`, `free` and `percent`.
Statistics gpu_memory_statistics(c10::Device device);

/// Reads Linux's counters, by the names of Python's psutil. What cannot be read is left out.
class COMPOSER_API SystemProbe {
 public:
  explicit SystemProbe(std::filesystem::path proc = "/proc") : proc_(std::move(proc)) {}

  /// How busy all CPUs have been since the last result. The first call has none.
  std::optional<double> cpu_percentage();
  Statistics memory() const;
  /// Summed over all interfaces, since the machine started.
  Statistics network() const;
  /// The bytes that this process has moved from and to storage.
  Statistics disk_traffic() const;
  static Statistics disk_usage(const std::filesystem::path& folder);

 private:
  struct Ticks {
    int64_t all = 0;
    int64_t idle = 0;
  };

  std::filesystem::path proc_;
  std::optional<Ticks> earlier_;
};

}  // namespace composer::detail
