#include <composer/base/detail/machine.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <vector>

#include <sched.h>

#include <composer/base/detail/text.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

/// The rest of the first line that starts with `key`.
std::string line_after(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return {};
}

std::optional<int64_t> number_after(const fs::path& path, std::string_view key = "") {
  int64_t number = 0;
  if (std::istringstream(line_after(path, key)) >> number) return number;
  return std::nullopt;
}

/// The process's cgroup (version 2) and those above it, each of which may set a limit.
std::vector<fs::path> cgroups() {
  std::vector<fs::path> folders{"/sys/fs/cgroup"};
  for (const auto& part : fs::path(line_after("/proc/self/cgroup", "0::")).relative_path()) {
    folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int available_cpus() {
  cpu_set_t allowed;
  int cpus =
      ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  for (const auto& cgroup : cgroups()) {
    double quota = 0;
    double period = 0;
    if (std::ifstream(cgroup / "cpu.max") >> quota >> period) {
      cpus = std::min(cpus, static_cast<int>(std::ceil(quota / period)));
    }
  }
  return std::max(cpus, 1);
}

int64_t available_memory() {
  const auto kibibytes = number_after("/proc/meminfo", "MemAvailable:");
  int64_t bytes = kibibytes ? *kibibytes * 1024 : std::numeric_limits<int64_t>::max() / 2;
  for (const auto& cgroup : cgroups()) {
    if (const auto limit = number_after(cgroup / "memory.max")) {
      // Cached files count as used, but are given back on demand.
      bytes = std::min(bytes, *limit - number_after(cgroup / "memory.stat", "anon ").value_or(0));
    }
  }
  return std::max<int64_t>(bytes, 0);
}

int64_t resident_memory() { return number_after("/proc/self/status", "VmRSS:").value_or(0) * 1024; }

int64_t peak_resident_memory() {
  return number_after("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

void reset_peak_resident_memory() { std::ofstream("/proc/self/clear_refs") << '5'; }

std::string cpu_name() {
  const std::string line = line_after("/proc/cpuinfo", "model name");
  return line.empty() ? "unknown" : std::string(trim(line.substr(line.find(':') + 1)));
}

}  // namespace composer::detail
