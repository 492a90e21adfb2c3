#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>

#include <fmt/format.h>
#include <torch/version.h>

#include <composer/base/error.h>
#include <composer/base/version.h>
#include <composer/cli/command_line.h>
#include <composer/cli/errors.h>
#include <composer/run/builtins.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Registry&, const Words&);
};

constexpr auto commands = std::to_array<Command>({
    {"train", "Train the run in a YAML file (the default command)", train},
    {"eval", "Evaluate the weights at load_path", eval},
    {"predict", "Write the model's outputs or decoded text", predict},
    {"bench", "Measure throughput on synthetic data", bench},
    {"tune", "Search for the fastest strategy that fits in memory", tune},
    {"report", "Draw runs' curves and hparams on one HTML page", report},
    {"data", "Prepare data: write a token file or a vocabulary", data},
    {"list", "Show the plugins and their keys", list},
    {"inspect", "Show what a checkpoint holds", inspect},
    {"export", "Write a checkpoint's weights for PyTorch, or a table as Parquet", export_weights},
    {"schema", "Print the JSON Schema of a YAML file", schema},
});

std::string usage() {
  std::string text = "Usage: composer [COMMAND] -f FILE [--dotted.key VALUE...]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  }
  return text + "\n`composer COMMAND --help` shows a command's options.\n";
}

int dispatch(const Words& words) {
  if (words.empty()) throw ConfigError("no command was given\n{}", usage());
  const std::string& first = words.front();
  if (words.size() == 1 && (first == "--help" || first == "-h" || first == "help")) {
    fmt::print("{}", usage());
    return 0;
  }
  if (words.size() == 1 && first == "--version") {
    fmt::print("composer {} (LibTorch {})\n", version, TORCH_VERSION);
    return 0;
  }
  // Not listed, since it is only for `tune` to start.
  if (first == "trial") return trial(builtin_registry(), Words(words.begin() + 1, words.end()));
  if (first.starts_with('-') || is_yaml_name(first)) return train(builtin_registry(), words);

  const auto* const command = std::ranges::find(commands, first, &Command::name);
  if (command == commands.end()) throw ConfigError("there is no command '{}'\n{}", first, usage());
  return command->run(builtin_registry(), Words(words.begin() + 1, words.end()));
}

int run(const Words& words) {
  // A file that passes `ulimit -f` is then an error like a full disk, and no crash.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // If our parent has left it ignored, the kernel would discard the statuses of our ranks.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  try {
    const int status = detail::translate_torch_errors([&] { return dispatch(words); });
    if (std::fflush(stdout) != 0 && status == 0) throw unwritten_result();
    return status;
  } catch (const std::exception& error) {
    print_error(error.what());
    if (std::ranges::count(words, "--verbose") > 0) print_causes(error);
    return status_of(error);
  }
}

}  // namespace
}  // namespace composer::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no memory for the message.
int main(int argc, char** argv) { return composer::cli::run({argv + 1, argv + argc}); }
