#include <fmt/format.h>

#include <composer/cli/command_line.h>
#include <composer/cli/runs.h>

namespace composer::cli {

int eval(const Registry& registry, const Words& words) {
  const CommandLine line("eval", "Runs every evaluator on the weights at load_path.", {}, words);
  if (line.print_help(registry)) return 0;

  Trainer trainer(assemble_trained(line.load_run(registry)));
  for (const auto& [label, scores] : trainer.eval()) {
    for (const auto& [name, value] : scores) {
      fmt::print("metrics/{}/{}  {:.6g}\n", label, name, value);
    }
  }
  return 0;
}

}  // namespace composer::cli
