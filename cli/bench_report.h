#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <composer/run/benchmark.h>

namespace composer::cli {

/// One combination of the swept keys, and what it measured.
struct BenchRow {
  std::vector<std::pair<std::string, std::string>> settings;
  /// Missing after an error.
  std::optional<BenchmarkResult> result;
  /// On a GPU: the same run with its pool on the other device, unless it does not fit there.
  std::optional<BenchmarkResult> other_pool;
  /// With --compare-real.
  std::optional<BenchmarkResult> real;
  /// With several ranks: the same run in one process, unless it does not fit there.
  std::optional<BenchmarkResult> alone;
  std::string error;
  bool out_of_memory = false;
};

/// A row with no settings is a single benchmark; otherwise the rows are a sweep.
std::string bench_json(const std::vector<BenchRow>& rows, const BenchmarkHparams& hparams);
std::string bench_text(const std::vector<BenchRow>& rows, const BenchmarkHparams& hparams);

}  // namespace composer::cli
