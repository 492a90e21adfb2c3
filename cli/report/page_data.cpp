#include <composer/cli/report/page_data.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/text.h>
#include <composer/base/version.h>
#include <composer/callbacks/comparison.h>
#include <composer/cli/report/layout.h>

namespace composer::report {
namespace {

using Json = nlohmann::json;

/// A monitor may log hundreds of keys. Those that start folded away share this many bins a run.
constexpr size_t folded_bins = 16'384;
constexpr size_t fewest_bins = 32;

/// Six digits are more than a chart can show, and a third of the bytes.
double rounded(double value) {
  return detail::parse_number(fmt::format("{:.6g}", value)).value_or(value);
}

const Curve* find_curve(const Run& run, const std::string& key) {
  const auto found = run.metrics.curves.find(key);
  return found == run.metrics.curves.end() ? nullptr : &found->second;
}

/// Makes the charts' data. Curves whose bins lie at the same positions share one grid.
class Charts {
 public:
  explicit Charts(const std::vector<Run>& runs) : runs_(runs) {}

  Json of(const std::vector<std::string>& keys, size_t most_bins) {
    Json charts = Json::array();
    for (const std::string& key : keys) {
      Json by_run = Json::array();
      for (const Run& run : runs_) {
        const Curve* curve = find_curve(run, key);
        by_run.push_back(curve == nullptr ? Json() : curve_data(*curve, most_bins));
      }
      charts.push_back({{"key", key}, {"curves", std::move(by_run)}});
    }
    return charts;
  }

  Json grids() const {
    Json grids = Json::array();
    for (const auto& [grid, number] : grid_numbers_) grids[number] = grid;
    return grids;
  }

 private:
  /// For each bin, its first and last batch and its first and last sample.
  using Grid = std::vector<std::array<int64_t, 4>>;

  Json curve_data(Curve curve, size_t most_bins) {
    curve.thin_to(most_bins);
    Grid grid;
    Json values = Json::array();
    Json with_nulls = Json::array();
    for (const Bin& bin : curve.bins()) {
      if (bin.nulls > 0) with_nulls.push_back(grid.size());
      grid.push_back({bin.first.batch, bin.last.batch, bin.first.sample, bin.last.sample});
      if (bin.finite == 0) {
        values.push_back(nullptr);
      } else if (bin.low == bin.high) {
        values.push_back(rounded(bin.mean));
      } else {
        values.push_back({rounded(bin.mean), rounded(bin.low), rounded(bin.high)});
      }
    }
    const size_t number = grid_numbers_.emplace(grid, grid_numbers_.size()).first->second;
    return {{"grid", number}, {"values", std::move(values)}, {"nulls", std::move(with_nulls)}};
  }

  const std::vector<Run>& runs_;
  std::map<Grid, size_t> grid_numbers_;
};

Json summary_row(const std::vector<Run>& runs, const std::string& key) {
  const bool lower_is_better = detail::comparison_for(key, std::nullopt) == Comparison::less;
  Json by_run = Json::array();
  for (const Run& run : runs) {
    Json& cell = by_run.emplace_back();
    const Curve* curve = find_curve(run, key);
    if (curve == nullptr) continue;
    cell["final"] = std::isnan(curve->last().value) ? Json() : Json(curve->last().value);
    if (const auto& best = lower_is_better ? curve->lowest() : curve->highest()) {
      cell["best"] = best->value;
      cell["best_batch"] = best->position.batch;
    }
  }
  return {{"key", key}, {"best", lower_is_better ? "lowest" : "highest"}, {"cells", by_run}};
}

/// Every key, in the order in which the runs first name it.
Json hparam_rows(const std::vector<Run>& runs) {
  Json rows = Json::array();
  std::map<std::string, size_t> row_of;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [key, value] : runs[i].hparams.value_or(detail::FlatHparams())) {
      const auto [place, is_new] = row_of.emplace(key, rows.size());
      if (is_new) rows.push_back({{"key", key}, {"values", Json::array_t(runs.size())}});
      rows[place->second]["values"][i] = value;
    }
  }
  for (Json& row : rows) {
    std::set<Json> distinct;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].hparams) distinct.insert(row["values"][i]);
    }
    row["differs"] = distinct.size() > 1;
  }
  return rows;
}

/// Batches are comparable only between runs of one batch size. The first that is offered is shown.
Json x_axes(const std::vector<Run>& runs) {
  std::set<double> batch_sizes;
  for (const Run& run : runs) {
    const auto [batches, samples] = run.metrics.end;
    if (!run.metrics.counts_samples) return Json::array({"batch"});
    if (batches > 0) batch_sizes.insert(static_cast<double>(samples) / batches);
  }
  // An epoch's short last batch makes the mean size vary a little.
  const bool alike = batch_sizes.empty() || *batch_sizes.rbegin() <= 1.05 * *batch_sizes.begin();
  return alike ? Json::array({"batch", "sample"}) : Json::array({"sample", "batch"});
}

}  // namespace

Json page_data(const std::vector<Run>& runs) {
  Json data{{"version", version}, {"axes", x_axes(runs)}, {"hparams", hparam_rows(runs)}};
  for (const char* list : {"runs", "topics", "summary", "groups"}) data[list] = Json::array();

  std::set<std::string> keys;
  for (const Run& run : runs) {
    const auto [batch, sample] = run.metrics.end;
    data["runs"].push_back({{"name", run.name},
                            {"end", {{"batch", batch}, {"sample", sample}}},
                            {"torn", run.metrics.torn},
                            {"has_config", run.hparams.has_value()}});
    for (const auto& [key, curve] : run.metrics.curves) keys.insert(key);
  }

  const Layout layout = lay_out(keys);
  Charts charts(runs);
  for (const Topic& topic : layout.topics) {
    data["topics"].push_back({{"title", topic.title},
                              {"remedy", topic.remedy},
                              {"charts", charts.of(topic.keys, Curve::most_bins)}});
    if (!topic.scored) continue;
    for (const std::string& key : topic.keys) data["summary"].push_back(summary_row(runs, key));
  }
  for (const auto& [title, members] : layout.groups) {
    const size_t bins = std::max(fewest_bins, folded_bins / keys.size());
    data["groups"].push_back({{"title", title}, {"charts", charts.of(members, bins)}});
  }
  data["grids"] = charts.grids();
  return data;
}

}  // namespace composer::report
