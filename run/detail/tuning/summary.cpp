#include <composer/run/detail/tuning/summary.h>

#include <algorithm>

#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr std::string_view row_format = "{:<38} {:>19} {:>19}";

std::string time_of(const Cost& cost) {
  const double ms = cost.step_seconds * 1000;
  return fmt::format("{:.{}f} ms", ms, ms < 10 ? 2 : (ms < 100 ? 1 : 0));
}

std::string both_of(const Cost& cost) {
  return fmt::format("{} {:>9}", time_of(cost), format_bytes(cost.peak_bytes));
}

std::string recompute_setting(const Strategy& strategy, int segments) {
  const int count = strategy.recomputed_segments(segments);
  if (count == 0) return "off";
  if (count == segments) return fmt::format("all {} segments", segments);
  return fmt::format("{} of {} segments; no_recompute_segments {}", count, segments,
                     strategy.recompute->no_recompute_segments);
}

std::string winner_table(const Trial& winner, const Testbed& testbed, int segments) {
  const Strategy& strategy = winner.strategy;
  std::string text;
  const auto row = [&](std::string_view key, const auto& value) {
    text += fmt::format("  {:<17}{}\n", key, value);
  };
  row("ranks", strategy.ranks());
  row("threads a rank", strategy.threads(testbed.cpus));
  row("sharding stage",
      strategy.sharding && strategy.sharding->enable ? strategy.sharding->stage : 0);
  row("recompute", recompute_setting(strategy, segments));
  row("microbatch size", strategy.microbatch_size(testbed.batch_size));
  if (const auto cost = winner.result ? winner.result->cost : winner.predicted) {
    const std::string_view source = winner.result ? "" : " (predicted)";
    row("step time", fmt::format("{}, or {:.0f} samples/s{}", time_of(*cost),
                                 testbed.batch_size / cost->step_seconds, source));
    row("tensors a rank", fmt::format("{}{}", format_bytes(cost->peak_bytes), source));
  }
  return text;
}

bool lacked_memory(const Trial& trial) {
  return trial.result->status == TrialStatus::out_of_memory;
}

}  // namespace

std::string trial_table_heading() {
  return fmt::format(row_format, "Trial", "Predicted", "Measured");
}

std::string trial_table_row(const Trial& trial, std::string_view state) {
  std::string measured(trial.result ? name_of(trial.result->status) : state);
  if (trial.result && trial.result->completed()) measured = both_of(trial.result->cost);
  return fmt::format(row_format, trial.name, trial.predicted ? both_of(*trial.predicted) : "-",
                     measured);
}

std::string summarize(const TuningResult& search, const Testbed& testbed, int segments,
                      double seconds) {
  const size_t trials = search.trials.size();
  std::string text = fmt::format("Ran {} trial{}", trials, trials == 1 ? "" : "s");
  if (!search.untried.empty()) {
    text += fmt::format(", out of {} candidates,", trials + search.untried.size());
  }
  text += fmt::format(" in {:.1f} minutes\n", seconds / 60);
  if (!search.best) return text + "No strategy works\n";
  return fmt::format("{}The best is {}\n{}", text, search.best->name,
                     winner_table(*search.best, testbed, segments));
}

std::string list_trials(const TuningResult& search) {
  std::string text = trial_table_heading() + "\n";
  for (const auto* trials : {&search.trials, &search.untried}) {
    for (const Trial& trial : *trials) {
      text += trial_table_row(trial, "not tried") + "\n";
      if (trial.result && !trial.result->completed()) text += "  " + trial.result->error + "\n";
    }
  }
  return text;
}

void explain_failure(const TuningResult& search, const Testbed& testbed) {
  const std::vector<Trial>& trials = search.trials;
  if (const auto other = std::ranges::find_if_not(trials, lacked_memory); other != trials.end()) {
    throw Error("no trial has completed. {} {}: {}", other->name, name_of(other->result->status),
                other->result->error);
  }

  const Trial* leanest = nullptr;
  for (const auto* list : {&trials, &search.untried}) {
    for (const Trial& trial : *list) {
      if (!trial.predicted) continue;
      if (leanest == nullptr || trial.predicted->peak_bytes < leanest->predicted->peak_bytes) {
        leanest = &trial;
      }
    }
  }
  const std::string room =
      testbed.memory_limit
          ? fmt::format("the memory_limit of {} a rank", format_bytes(*testbed.memory_limit))
          : fmt::format("the machine's free {}", format_bytes(testbed.machine_memory));
  const std::string need =
      leanest == nullptr ? fmt::format("not even {}", trials.front().name)
                         : fmt::format("the leanest, {}, is predicted to need {}", leanest->name,
                                       format_bytes(leanest->predicted->peak_bytes));
  throw OutOfMemoryError(
      "no strategy fits in {}: {}. Allow more memory, use a smaller model or batch, shard over "
      "more "
      "ranks with -n, or let tuning.dimensions vary more",
      room, need);
}

}  // namespace composer::detail
