// What a command's options, its environment and its file make of a process.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include <composer/base/export.h>
#include <composer/distributed/detail/launcher.h>

namespace composer::detail {

/// The parts of a Topology that the options, or Composer's variables, give.
struct LaunchSettings {
  std::optional<int> nproc;
  std::optional<int> world_size;
  std::optional<int> base_rank;
  std::optional<int> node_rank;
  std::optional<std::string> master_addr;
  std::optional<int> master_port;

  bool operator==(const LaunchSettings&) const = default;
};

struct Surroundings {
  /// Where another launcher has placed this process.
  std::optional<Placement> outer;
  /// Without those that only describe `outer`.
  LaunchSettings variables;
};

COMPOSER_API Surroundings read_surroundings();

struct Alone {};
/// The only process, one of several ranks, or the launcher of a machine's ranks.
using Role = std::variant<Alone, Placement, Topology>;

/// Options win over the file, and the file over variables. Throws ConfigError if the result cannot
/// work, or if the options contradict another launcher.
COMPOSER_API Role role_of(const LaunchSettings& options, const Surroundings& surroundings,
                          std::optional<int> file_nproc);

}  // namespace composer::detail
