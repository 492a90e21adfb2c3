#include <composer/cli/report/runs.h>

#include <algorithm>
#include <fstream>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::report {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view metrics_name = "metrics.jsonl";
constexpr int64_t most_config_bytes = 16 << 20;

fs::path metrics_file_of(const fs::path& run) {
  if (!fs::exists(run)) {
    throw ConfigError("{} does not exist; name a run's folder or its metrics file", run.string());
  }
  if (!fs::is_directory(run)) return run;
  if (!fs::exists(run / metrics_name)) {
    throw ConfigError("{} has no {}; name a run's folder, or all those inside with {}",
                      run.string(), metrics_name, (run / "*").string());
  }
  return run / metrics_name;
}

/// A run's own metrics file goes by the name of its folder.
fs::path place_of(const fs::path& file) {
  const fs::path place = fs::absolute(file).lexically_normal();
  return place.filename() == metrics_name ? place.parent_path() : place;
}

fs::path last_parts(const fs::path& path, ptrdiff_t count) {
  const std::vector<fs::path> parts(path.begin(), path.end());
  fs::path tail;
  for (auto part = parts.end() - std::min(count, std::ssize(parts)); part != parts.end(); ++part) {
    tail /= *part;
  }
  return tail;
}

std::string unique_name(const fs::path& place, const std::vector<fs::path>& places) {
  if (std::ranges::count(places, place) > 1) {
    throw ConfigError("{} is given twice; name each run once", place.string());
  }
  for (ptrdiff_t count = 1;; ++count) {
    const auto tail = [&](const fs::path& path) { return last_parts(path, count); };
    if (std::ranges::count(places, tail(place), tail) == 1) return tail(place);
  }
}

Metrics read_metrics_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw DataError("cannot read {}: {}", path.string(), detail::system_reason());
  return read_metrics(file, path.string());
}

/// The config.yaml beside any other file, such as metrics.1.jsonl, may be of another run.
std::optional<detail::FlatHparams> read_hparams_beside(const fs::path& file) {
  const fs::path config = file.parent_path() / "config.yaml";
  if (file.filename() != metrics_name || !fs::exists(config)) return std::nullopt;
  return detail::flatten_yaml(detail::read_file(config, most_config_bytes), config.string());
}

}  // namespace

std::vector<Run> read_runs(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files(paths.size());
  std::vector<fs::path> places(paths.size());
  std::ranges::transform(paths, files.begin(), metrics_file_of);
  std::ranges::transform(files, places.begin(), place_of);
  std::vector<Run> runs;
  runs.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    runs.push_back({.name = unique_name(places[i], places),
                    .metrics = read_metrics_file(files[i]),
                    .hparams = read_hparams_beside(files[i])});
  }
  return runs;
}

}  // namespace composer::report
