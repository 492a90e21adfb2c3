#include <composer/cli/run_cli.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string_view>

#include <fmt/format.h>
#include <torch/version.h>

#include <composer/base/error.h>
#include <composer/base/version.h>
#include <composer/cli/command_line.h>
#include <composer/cli/errors.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer::cli {
namespace {

std::string list_commands() {
  std::string text = fmt::format(
      "Usage: {} [COMMAND] -f FILE [--dotted.key VALUE...]\n\nCommands:\n", program_name());
  for (const Command& command : commands) {
    text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return fmt::format("{}\n`{} COMMAND --help` shows a command's options.\n", text, program_name());
}

int dispatch(const Registry& registry, const Words& words) {
  if (words.empty()) throw ConfigError("no command was given\n{}", list_commands());
  const std::string& first = words.front();
  if (words.size() == 1 && (first == "--help" || first == "-h" || first == "help")) {
    fmt::print("{}", list_commands());
    return 0;
  }
  if (words.size() == 2 && first == "help") return dispatch(registry, {words[1], "--help"});
  if (words.size() == 1 && first == "--version") {
    fmt::print("composer {} (LibTorch {})\n", version, TORCH_VERSION);
    return 0;
  }
  if (first.starts_with('-') || is_yaml_name(first)) return train(registry, words);
  const Words rest(words.begin() + 1, words.end());
  // Not listed, since they are only for `tune` and for shells to start.
  if (first == "trial") return trial(registry, rest);
  if (first == "complete") return complete(registry, rest);

  const auto* const command = std::ranges::find(commands, first, &Command::name);
  if (command == commands.end()) {
    throw ConfigError("there is no command '{}'\n{}", first, list_commands());
  }
  return command->run(registry, rest);
}

int run_command(const Registry& registry, const Words& words) {
  // A file that passes `ulimit -f` is then an error like a full disk, and no crash.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // If our parent has left it ignored, the kernel would discard the statuses of our ranks.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  try {
    const int status = detail::translate_torch_errors([&] { return dispatch(registry, words); });
    if (std::fflush(stdout) != 0 && status == 0) throw unwritten_result();
    return status;
  } catch (const std::exception& error) {
    print_error(error.what());
    if (std::ranges::count(words, "--verbose") > 0) print_causes(error);
    return status_of(error);
  } catch (...) {
    print_error("a plugin has thrown something that is no std::exception");
    return EXIT_FAILURE;
  }
}

}  // namespace
}  // namespace composer::cli

int composer::run_cli(int argc, const char* const* argv, const Registry& registry) {
  return cli::run_command(registry, {argv + std::min(argc, 1), argv + argc});
}
