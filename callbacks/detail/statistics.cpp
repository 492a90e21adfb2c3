#include <composer/callbacks/detail/statistics.h>

#include <array>
#include <fstream>
#include <sstream>
#include <string_view>
#include <system_error>

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <composer/kernels/allocator.h>

namespace composer::detail {
namespace {

Statistics by_name(const c10::CachingDeviceAllocator::DeviceStats& device) {
  Statistics all{{"num_alloc_retries", device.num_alloc_retries}, {"num_ooms", device.num_ooms}};
  const auto add = [&](const std::string& name, const c10::CachingAllocator::StatArray& pools) {
    const auto& sum = pools[static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE)];
    all[name + ".all.current"] = sum.current;
    all[name + ".all.peak"] = sum.peak;
    all[name + ".all.allocated"] = sum.allocated;
    all[name + ".all.freed"] = sum.freed;
  };
  add("allocation", device.allocation);
  add("allocated_bytes", device.allocated_bytes);
  add("active_bytes", device.active_bytes);
  add("inactive_split_bytes", device.inactive_split_bytes);
  add("requested_bytes", device.requested_bytes);
  add("reserved_bytes", device.reserved_bytes);
  return all;
}

/// Reads lines of the form `name: number`.
Statistics read_table(const std::filesystem::path& path) {
  Statistics table;
  std::ifstream file(path);
  for (std::string name, rest; std::getline(file, name, ':') && std::getline(file, rest);) {
    if (double value = 0; std::istringstream(rest) >> value) table[name] = value;
  }
  return table;
}

}  // namespace

Statistics allocator_statistics(c10::Device device) {
  if (!device.is_cpu()) {
    const c10::DeviceIndex index = device.has_index() ? device.index() : c10::DeviceIndex{0};
    return by_name(c10::getDeviceAllocator(device.type())->getDeviceStats(index));
  }
  if (c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator()) return {};
  const AllocatorStatistics cpu = cpu_allocator_statistics();
  return {{"allocated_bytes.all.current", cpu.in_use},
          {"allocated_bytes.all.peak", cpu.peak_in_use},
          {"reserved_bytes.all.current", cpu.reserved}};
}

Statistics blank_allocator_statistics() { return by_name({}); }

Statistics gpu_memory_statistics(c10::Device device) {
  const auto [free, total] = c10::getDeviceAllocator(device.type())->getMemoryInfo(device.index());
  const auto used = static_cast<double>(total - free);
  return {{"total", total}, {"used", used}, {"free", free}, {"percent", 100 * used / total}};
}

std::optional<double> SystemProbe::cpu_percentage() {
  std::ifstream file(proc_ / "stat");
  std::string label;
  file >> label;
  Ticks now;
  // User, nice, system, idle, waiting for a disk, two kinds of interrupts, and stolen.
  for (int column = 0; column < 8; ++column) {
    int64_t ticks = 0;
    if (!(file >> ticks)) return std::nullopt;
    now.all += ticks;
    if (column == 3 || column == 4) now.idle += ticks;
  }
  const std::optional<Ticks> earlier = std::exchange(earlier_, now);
  if (!earlier || now.all <= earlier->all) return std::nullopt;
  return 100 - (100.0 * (now.idle - earlier->idle) / (now.all - earlier->all));
}

Statistics SystemProbe::memory() const {
  Statistics kibibytes = read_table(proc_ / "meminfo");
  const auto bytes = [&](const char* name) { return kibibytes[name] * 1024; };
  const double total = bytes("MemTotal");
  if (total == 0) return {};
  const double used = total - bytes("MemAvailable");
  return {{"total", total},
          {"available", bytes("MemAvailable")},
          {"used", used},
          {"percent", 100 * used / total},
          {"free", bytes("MemFree")},
          {"active", bytes("Active")},
          {"inactive", bytes("Inactive")},
          {"buffers", bytes("Buffers")},
          {"cached", bytes("Cached") + bytes("SReclaimable")},
          {"shared", bytes("Shmem")},
          {"slab", bytes("Slab")}};
}

Statistics SystemProbe::network() const {
  constexpr std::array<std::string_view, 12> columns{
      "bytes_recv", "packets_recv", "errin",        "dropin", "",       "", "",
      "",           "bytes_sent",   "packets_sent", "errout", "dropout"};
  Statistics sums;
  std::ifstream file(proc_ / "net/dev");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.rfind(':');
    if (colon == std::string::npos) continue;
    std::istringstream counts(line.substr(colon + 1));
    for (const std::string_view name : columns) {
      if (double count = 0; counts >> count && !name.empty()) sums[std::string(name)] += count;
    }
  }
  return sums;
}

Statistics SystemProbe::disk_traffic() const {
  Statistics table = read_table(proc_ / "self/io");
  std::erase_if(table, [](const auto& entry) {
    return entry.first != "read_bytes" && entry.first != "write_bytes";
  });
  return table;
}

Statistics SystemProbe::disk_usage(const std::filesystem::path& folder) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (error || space.capacity == 0) return {};
  const auto used = static_cast<double>(space.capacity - space.free);
  return {{"total", space.capacity},
          {"used", used},
          {"free", space.available},
          {"percent", 100 * used / (used + space.available)}};
}

}  // namespace composer::detail
