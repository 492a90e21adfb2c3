#pragma once

#include <functional>
#include <istream>
#include <map>
#include <string>
#include <string_view>

#include <composer/cli/report/curve.h>

namespace composer::report {

struct Metrics {
  /// Every key but the counters, such as `time/batch` and `time/epoch`.
  std::map<std::string, Curve, std::less<>> curves;
  /// Of the last whole line.
  Position end;
  /// Whether every line has `time/sample`.
  bool counts_samples = true;
  /// Whether the file stops inside a line, as that of a live or killed run may.
  bool torn = false;
};

/// Reads what the `jsonl` logger writes. Throws DataError, with `name` and the line, for any damage
/// but a torn last line.
Metrics read_metrics(std::istream& file, std::string_view name);

}  // namespace composer::report
