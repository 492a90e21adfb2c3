#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <composer/cli/commands.h>
#include <composer/hparams/load.h>
#include <composer/run/run_hparams.h>

namespace composer::cli {

/// A command's own option, as opposed to an override of a key.
struct Option {
  enum class Value : uint8_t { none, optional, required };

  std::string name;
  std::string help;
  Value value = Value::none;
  std::string value_name;
  char letter = '\0';
};

/// The words of a command. Those that are not its options override keys of the run in `-f FILE`,
/// unless the command has operands instead.
class CommandLine {
 public:
  /// Throws ConfigError for an option that is misused. `operands` names them in the help.
  CommandLine(const std::string& command, const std::string& summary, std::vector<Option> options,
              Words words, std::string operands = {});

  bool has(const std::string& name) const { return !values(name).empty(); }
  /// Every value that the option was given. An optional one that was left out is `-`.
  Words values(const std::string& name) const;
  std::optional<std::string> value(const std::string& name) const;
  int integer(const std::string& name, int fallback) const;

  /// At least one, or exactly one.
  const Words& operands() const;
  const std::string& operand() const;

  /// Prints the help, if it was asked for.
  bool print_help(const Registry& registry) const;

  Sources sources(const Words& more_overrides = {}) const;
  /// Loads the run, and prints the notices.
  RunHparams load_run(const Registry& registry, const Words& more_overrides = {}) const;

 private:
  std::vector<std::pair<std::string, std::string>> given_;
  Words rest_;
  std::string operand_names_;
  std::string help_;
};

bool is_yaml_name(const std::string& word);

void print_notice(std::string_view text);

/// Renames the file at `path`, if there is one, and says so. No command overwrites a file.
void make_room_for(const std::filesystem::path& path);

}  // namespace composer::cli
