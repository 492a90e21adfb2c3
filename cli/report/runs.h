#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/cli/report/metrics_reader.h>
#include <composer/hparams/detail/flatten.h>

namespace composer::report {

struct Run {
  std::string name;
  Metrics metrics;
  /// Missing without a config.yaml.
  std::optional<detail::FlatHparams> hparams;
};

/// Each path is a run's folder or a metrics file. The runs get the shortest names that tell them
/// apart. Throws ConfigError for a path that is no run, and DataError for a damaged file.
std::vector<Run> read_runs(const std::vector<std::filesystem::path>& paths);

}  // namespace composer::report
