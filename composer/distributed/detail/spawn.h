#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace composer::detail {

struct SpawnOptions {
  std::vector<std::string> command;
  /// Changes to this process's environment.
  std::map<std::string, std::optional<std::string>> variables;
  /// Descriptors for standard output and error, or -1.
  int out = -1;
  int err = -1;
  /// Descriptors that stay open in the child.
  std::vector<int> inherited;
};

/// Starts a process that the kernel kills when the calling thread ends.
pid_t spawn(SpawnOptions options);

}  // namespace composer::detail
