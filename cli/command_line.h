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

/// As a command's only word, asks for the names of its options.
inline constexpr const char* options_query = "--list_options";

/// The words of a command. Those that are not its options override keys of the run in `-f FILE`,
/// unless the command has operands instead.
class CommandLine {
 public:
  /// Throws ConfigError for an option that is misused. `operands` names them in the help.
  CommandLine(const std::string& command, const std::string& summary, std::vector<Option> options,
              Words words, std::optional<std::string> operands = std::nullopt);

  bool has(const std::string& name) const { return !values(name).empty(); }
  /// Every value that the option was given. An optional one that was left out is `-`.
  Words values(const std::string& name) const;
  std::optional<std::string> value(const std::string& name) const;
  int integer(const std::string& name, int fallback) const;

  /// The words that are no options.
  const Words& rest() const { return rest_; }
  /// The same: at least one, or exactly one.
  const Words& operands() const;
  const std::string& operand() const;
  /// Throws ConfigError if there are more.
  void allow_operands(size_t most) const;

  /// Prints the help, if it was asked for; or, for `options_query`, each option on a line.
  bool print_help(const Registry& registry) const;

  Sources sources(const Words& more_overrides = {}) const;
  /// Loads the run, and prints the notices.
  RunHparams load_run(const Registry& registry, const Words& more_overrides = {}) const;

 private:
  std::vector<std::pair<std::string, std::string>> given_;
  Words rest_;
  std::optional<std::string> operand_names_;
  /// They fill many screens, so only one command's help has them.
  bool lists_keys_;
  std::string help_;
  /// Set if the words were `options_query`.
  std::optional<Words> option_names_;
};

/// What the program was started as. An application may have a command of its own.
std::string program_name();

bool is_yaml_name(const std::string& word);

void print_notice(std::string_view text);

/// Renames the file at `path`, if there is one, and says so. No command overwrites a file.
void make_room_for(const std::filesystem::path& path);

}  // namespace composer::cli
