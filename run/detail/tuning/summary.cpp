#include <composer/run/detail/tuning/summary.h>

#include <algorithm>
#include <ranges>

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
    row(testbed.gpus > 0 ? "memory a GPU" : "tensors a rank",
        fmt::format("{}{}", format_bytes(cost->peak_bytes), source));
  }
  return text;
}

/// The one that is predicted to need the least memory, or the first, with which a search of one
/// pass starts lean. Null if there is none.
template <class Trials>
const Trial* leanest(Trials& trials) {
  const auto found = std::ranges::min_element(trials, {}, [](const Trial& trial) {
    return trial.predicted ? trial.predicted->peak_bytes : 0;
  });
  return found == trials.end() ? nullptr : &*found;
}

std::string ending_of(const Trial& trial) {
  return fmt::format("{} ({}): {}", trial.name, name_of(trial.result->status), trial.result->error);
}

[[noreturn]] void throw_nothing_fits(const TuningResult& search, const Testbed& testbed) {
  const bool on_gpus = testbed.gpus > 0;
  const std::string room =
      testbed.memory_limit ? fmt::format("the {}memory_limit of {} a rank", on_gpus ? "gpu_" : "",
                                         format_bytes(*testbed.memory_limit))
                           : fmt::format("the {}'s free {}", on_gpus ? "GPU" : "machine",
                                         format_bytes(testbed.machine_memory));
  const Trial& trial = *leanest(search.trials.empty() ? search.untried : search.trials);
  const std::string need = trial.predicted ? fmt::format("{} is predicted to need {}", trial.name,
                                                         format_bytes(trial.predicted->peak_bytes))
                                           : trial.name;
  throw OutOfMemoryError(
      "no strategy fits in {}; allow more memory, use a smaller model or batch, shard over more "
      "ranks with -n, or let tuning.dimensions vary more\nThe leanest: {}{}",
      room, need, trial.result ? "\nIts error: " + trial.result->error : "");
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
  text += fmt::format(" in {:.0f} s\n", seconds);
  if (!search.best) return text + "There is no winner\n";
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

void throw_why_no_winner(const TuningResult& search, const Testbed& testbed) {
  if (search.trials.empty() && search.untried.empty()) {
    throw ConfigError(
        "nothing was tuned or checked, since the model marks no segments; name some in "
        "recompute.checkpoints, or remove recompute.enable_tuning");
  }
  const auto is_invalid = [](const Trial& trial) {
    return trial.result->status == TrialStatus::invalid;
  };
  auto crashed = search.trials | std::views::filter([](const Trial& trial) {
                   return trial.result->status != TrialStatus::out_of_memory;
                 });
  const Trial* crash = leanest(crashed);
  if (search.was_cut_short) {
    throw Error(
        "the search has ended before any trial completed; raise tuning.max_num_trial\n"
        "The leanest so far: {}",
        ending_of(*leanest(search.trials)));
  }
  if (crash == nullptr) throw_nothing_fits(search, testbed);
  if (std::ranges::all_of(search.trials, is_invalid)) throw ConfigError("{}", crash->result->error);
  throw Error("no trial has completed: {}", ending_of(*crash));
}

}  // namespace composer::detail
