#include <composer/cli/tune.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include <unistd.h>

#include <composer/cli/command_line.h>
#include <composer/cli/trial_table.h>
#include <composer/run/tune.h>

namespace composer::cli {
namespace {

/// While it lives, a signal ends the program at once. Nothing is left to do: each result is on disk
/// already, and a trial's processes end with ours.
class ExitOnSignal {
 public:
  ExitOnSignal() {
    struct sigaction action{};
    action.sa_handler = leave;
    for (auto& [signal, previous] : previous_) ::sigaction(signal, &action, &previous);
  }
  ~ExitOnSignal() {
    for (const auto& [signal, previous] : previous_) ::sigaction(signal, &previous, nullptr);
  }
  ExitOnSignal(const ExitOnSignal&) = delete;
  ExitOnSignal& operator=(const ExitOnSignal&) = delete;

 private:
  static void leave(int signal) {
    constexpr std::string_view text = "\nStopped. The same command goes on with the search.\n";
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, text.data(), text.size());
    std::_Exit(detail::signal_status_base + signal);
  }

  std::array<std::pair<int, struct sigaction>, 2> previous_{{{SIGINT, {}}, {SIGTERM, {}}}};
};

void check_alone(const Launch& launch) {
  if (!launch.owns_all_ranks()) {
    throw ConfigError(
        "tuning starts its own ranks, so it cannot run under torchrun or srun, or on several "
        "machines; run `composer tune` alone on one machine, and then launch its best.yaml");
  }
}

/// Shows the trials and the winner, and returns what best.yaml holds.
RunHparams search(const RunHparams& run, bool reuse_finished) {
  TrialTable table;
  const ExitOnSignal exit_on_signal;
  TunedRun tuned = composer::tune(run, {.trial_command = {detail::own_program(), "trial"},
                                        .reuse_finished = reuse_finished,
                                        .on_trial = [&](const Trial& trial) { table.show(trial); },
                                        .on_notice = print_notice});
  fmt::print("{}The tuned run is in {}\n", tuned.summary,
             (run.tuning.folder() / "best.yaml").string());
  static_cast<void>(std::fflush(stdout));
  return std::move(tuned.best);
}

}  // namespace

RunHparams tune_for_training(const Registry& registry, const RunHparams& run,
                             const Launch& launch) {
  check_alone(launch);
  auto resumed =
      run.tuning.run_after_tuning ? detail::with_resumed_strategy(registry, run) : std::nullopt;
  if (!resumed) return search(run, /*reuse_finished=*/true);
  print_notice(
      "the run resumes with its checkpoint's ranks, threads, sharding, recompute and microbatch; "
      "to set others, turn tuning.enable off");
  return *std::move(resumed);
}

void note_idle_tuning(const RunHparams& run) {
  const auto& sharding = run.trainer.sharding;
  const auto& recompute = run.trainer.recompute;
  if ((sharding && (sharding->enable_tuning || !sharding->tuning_range.empty())) ||
      (recompute && recompute->enable_tuning)) {
    print_notice(
        "enable_tuning and tuning_range have no effect on this command; set tuning.enable, or run "
        "composer tune");
  }
}

int tune(const Registry& registry, const Words& words) {
  const CommandLine line(
      "tune", "Searches for the fastest strategy that fits in memory, and does not train.",
      {{"nproc", "Ranks, which are then not searched", Option::Value::required, "N", 'n'}}, words);
  if (line.print_help(registry)) return 0;
  Launch launch(line);
  const RunHparams run = launch.load_run(registry);
  check_alone(launch);
  search(run, /*reuse_finished=*/false);
  return 0;
}

int trial(const Registry& registry, const Words& words) {
  const CommandLine line("trial", "Runs one rank of a trial. `composer tune` starts it.", {}, words,
                         "FOLDER");
  return line.print_help(registry) ? 0 : run_trial(registry, line.operand());
}

}  // namespace composer::cli
