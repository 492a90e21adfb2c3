#include <fmt/format.h>

#include <composer/cli/command_line.h>
#include <composer/cli/rank.h>
#include <composer/cli/runs.h>

namespace composer::cli {

int eval(const Registry& registry, const Words& words) {
  const CommandLine line("eval", "Runs every evaluator on the weights at load_path.",
                         with_launch_options({}), words);
  if (line.print_help(registry)) return 0;
  Launch launch(line);
  const RunHparams run = launch.load_run(registry);
  if (launch.gives_notices()) require_evaluation_data(run);
  if (launch.starts_ranks()) return launch.start_ranks({run});

  return Rank::run(launch, run, {{"the command", "eval"}}, [&](Rank& rank) {
    Trainer trainer(assemble_trained(run, detail::Purpose::evaluation, rank.group()));
    std::map<std::string, Scores> all_scores;
    rank.announcing_errors([&] { all_scores = trainer.eval(); });
    if (!rank.is_first()) return 0;
    for (const auto& [label, scores] : all_scores) {
      for (const auto& [name, value] : scores) {
        fmt::print("metrics/{}/{}  {:.6g}\n", label, name, value);
      }
    }
    return 0;
  });
}

}  // namespace composer::cli
