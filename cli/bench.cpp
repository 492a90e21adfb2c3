#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/cli/bench_report.h>
#include <composer/cli/command_line.h>
#include <composer/cli/rank.h>
#include <composer/run/detail/benchmark_options.h>
#include <composer/trainer/detail/rank_count.h>

namespace composer::cli {
namespace {

constexpr size_t most_rows = 10'000;

std::vector<Option> bench_options() {
  using enum Option::Value;
  const BenchmarkHparams defaults;
  return with_launch_options(
      {{"warmup", "Steps that are not timed (3; on a GPU, 20)", required, "N"},
       {"steps", fmt::format("Timed steps in each repeat ({})", defaults.steps), required, "N"},
       {"repeats", fmt::format("Times to repeat them ({})", defaults.repeats), required, "N"},
       {"forward-only", "Time inference in place of training"},
       {"sweep", "Try each value; repeat it for more dimensions", required, "KEY=A,B,C"},
       {"compare-real", "Also time the real data, to show what its loader costs"},
       {"json", "Print one JSON object"}});
}

/// Splits at the commas that are outside brackets, so that a value may be a list.
Words split_values(std::string_view text) {
  Words values(1);
  int depth = 0;
  for (const char c : text) {
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (c == ',' && depth == 0) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) value = std::string(detail::trim(value));
  return values;
}

/// Every combination of the sweeps' values, with the last sweep varying fastest.
std::vector<BenchRow> plan_rows(const Words& sweeps) {
  std::vector<BenchRow> rows(1);
  for (const std::string& sweep : sweeps) {
    const auto equals = sweep.find('=');
    const std::string key = sweep.substr(0, equals);
    const Words values = split_values(equals == std::string::npos ? "" : sweep.substr(equals + 1));
    if (key.empty() || std::ranges::count(values, "") > 0) {
      throw ConfigError("--sweep '{}' is not of the form KEY=A,B,C", sweep);
    }
    if (key == "nproc") throw ConfigError("--sweep cannot vary nproc; give each with -n, or tune");
    if (std::ranges::any_of(rows[0].settings, [&](const auto& old) { return old.first == key; })) {
      throw ConfigError("--sweep names {} twice; give all its values at once", key);
    }
    if (rows.size() * values.size() > most_rows) {
      throw ConfigError("the sweeps make more than {} rows; use fewer values", most_rows);
    }
    std::vector<BenchRow> wider;
    for (const BenchRow& row : rows) {
      for (const std::string& value : values) {
        wider.emplace_back(row).settings.emplace_back(key, value);
      }
    }
    rows = std::move(wider);
  }
  return rows;
}

Words overrides_of(const BenchRow& row) {
  Words words;
  for (const auto& [key, value] : row.settings) words.push_back(fmt::format("--{}={}", key, value));
  return words;
}

void measure_other_pool(BenchRow& row, const RunHparams& run, BenchmarkHparams hparams,
                        const std::shared_ptr<ProcessGroup>& group) {
  // A user's own twin may be no pool.
  if (row.result->pool_device.empty()) return;
  hparams.pool_device = row.result->pool_device == "cpu" ? PoolDevice::cuda : PoolDevice::cpu;
  try {
    row.other_pool = benchmark(run, hparams, group);
  } catch (const OutOfMemoryError&) {
    if (group->size() > 1) throw;
    print_notice(
        fmt::format("the run does not fit with its pool on {}, so there is no transfer to report",
                    name_of(*hparams.pool_device)));
  }
}

void measure(BenchRow& row, const RunHparams& run, BenchmarkHparams hparams, bool compare_real,
             const std::shared_ptr<ProcessGroup>& group) {
  try {
    row.result = benchmark(run, hparams, group);
    if (!row.result->gpu_name.empty()) measure_other_pool(row, run, hparams, group);
    hparams.real_data = true;
    if (compare_real) row.real = benchmark(run, hparams, group);
  } catch (const Error& error) {
    // Other ranks would be left waiting in the middle of a step.
    if (row.settings.empty() || group->size() > 1) throw;
    row.result.reset();
    row.error = error.what();
    row.out_of_memory = dynamic_cast<const OutOfMemoryError*>(&error) != nullptr;
    if (!row.out_of_memory) fmt::print(stderr, "error: {}\n", row.error);
  }
}

void measure_alone(BenchRow& row, RunHparams run, const BenchmarkHparams& hparams) {
  run.trainer.sharding.reset();
  run.trainer.parallelism.reset();
  run.deepspeed_config.reset();
  try {
    row.alone = benchmark(std::move(run), hparams);
  } catch (const OutOfMemoryError&) {
    print_notice("the run does not fit in one process, so there is no scaling to report");
  }
}

/// All are loaded first, so that a mistake in the last row does not wait for the others.
std::vector<RunHparams> load_runs(const Registry& registry, Launch& launch,
                                  const std::vector<BenchRow>& rows) {
  std::vector<Words> overrides(rows.size());
  std::ranges::transform(rows, overrides.begin(), overrides_of);
  std::vector<RunHparams> runs = launch.load_runs(registry, overrides);
  for (const RunHparams& run : runs) detail::check_rank_count(run.trainer, launch.world_size());
  return runs;
}

Rank::Task task_of(const CommandLine& line, const BenchmarkHparams& hparams) {
  return {{"the command", "bench"},
          {"--warmup", hparams.warmup ? std::to_string(*hparams.warmup) : "unset"},
          {"--steps", std::to_string(hparams.steps)},
          {"--repeats", std::to_string(hparams.repeats)},
          {"--sweep", fmt::format("[{}]", fmt::join(line.values("sweep"), " "))},
          {"--compare-real", line.has("compare-real") ? "set" : "unset"}};
}

}  // namespace

int bench(const Registry& registry, const Words& words) {
  const CommandLine line("bench", "Measures a run's throughput on synthetic data.", bench_options(),
                         words);
  if (line.print_help(registry)) return 0;
  BenchmarkHparams hparams{.forward_only = line.has("forward-only")};
  if (line.has("warmup")) hparams.warmup = line.integer("warmup", 0);
  hparams.steps = line.integer("steps", hparams.steps);
  hparams.repeats = line.integer("repeats", hparams.repeats);

  Launch launch(line);
  std::vector<BenchRow> rows = plan_rows(line.values("sweep"));
  const std::vector<RunHparams> runs = load_runs(registry, launch, rows);
  detail::check_benchmark_options(hparams, launch.world_size());
  if (launch.starts_ranks()) return launch.start_ranks(runs);

  bool reports = false;
  Rank::run(launch, runs.front(), task_of(line, hparams), [&](Rank& rank) {
    reports = rank.is_first();
    for (size_t i = 0; i < rows.size(); ++i) {
      if (reports && rows.size() > 1) {
        fmt::print(stderr, "{}/{}: {}\n", i + 1, rows.size(),
                   fmt::join(overrides_of(rows[i]), " "));
      }
      measure(rows[i], runs[i], hparams, line.has("compare-real"), rank.group());
    }
    return 0;
  });
  if (!reports) return 0;
  // The other ranks have left, so they neither wait nor disturb.
  for (size_t i = 0; launch.world_size() > 1 && i < rows.size(); ++i) {
    measure_alone(rows[i], runs[i], hparams);
  }
  fmt::print("{}", line.has("json") ? bench_json(rows, hparams) : bench_text(rows, hparams));
  const auto failed = [](const BenchRow& row) { return !row.result && !row.out_of_memory; };
  return std::ranges::any_of(rows, failed) ? 1 : 0;
}

}  // namespace composer::cli
