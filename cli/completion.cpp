// `completion` prints a shell's script, which asks `complete` at each Tab.
#include <composer/hparams/detail/completion.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <composer/cli/command_line.h>
#include <composer/cli/replace_all.h>
#include <composer/cli/shipped_yamls.h>
#include <composer/embedded/completion_scripts.h>

namespace composer::cli {
namespace {

using ShellScript = std::pair<std::string_view, std::string_view>;
constexpr auto shell_scripts = std::to_array<ShellScript>({{"bash", embedded::completion_bash},
                                                           {"fish", embedded::completion_fish},
                                                           {"zsh", embedded::completion_zsh}});
constexpr auto run_commands =
    std::to_array<std::string_view>({"train", "eval", "predict", "bench", "tune"});

bool is_file_option(std::string_view word) { return word == "-f" || word == "--file"; }

/// Prints words, one on a line. The shell keeps those that fit, and offers files if none does.
class Completer {
 public:
  /// `words` follow the program's name. The last is being typed, and may be empty.
  Completer(const Registry& registry, Words words)
      : registry_(&registry), before_(std::move(words)) {
    typed_ = std::move(before_.back());
    before_.pop_back();
    const std::string& first = before_.empty() ? typed_ : before_.front();
    if (first.starts_with('-')) before_.insert(before_.begin(), "train");
  }

  void print() const {
    if (before_.empty()) {
      for (const Command& command : commands) offer(command.name);
    } else if (is_file_option(before_.back())) {
      offer_shipped_yamls();
    } else if (typed_.starts_with('-')) {
      offer_options();
      offer_keys();
    } else {
      offer_operands();
      offer_values();
    }
  }

 private:
  static void offer(std::string_view word) { fmt::print("{}\n", word); }

  void offer_shipped_yamls() const {
    if (!typed_.starts_with("yamls/") || std::filesystem::exists("yamls")) return;
    std::ranges::for_each(shipped_yamls(), offer);
  }

  void offer_options() const {
    const auto* const command = std::ranges::find(commands, before_.front(), &Command::name);
    if (command == commands.end()) return;
    const bool has_subcommand = command->name == "data" && before_.size() > 1;
    command->run(*registry_,
                 has_subcommand ? Words{before_[1], options_query} : Words{options_query});
  }

  void offer_operands() const {
    if (before_ == Words{"data"}) {
      std::ranges::for_each(Words{"tokenize", "vocab"}, offer);
    } else if (before_ == Words{"completion"}) {
      std::ranges::for_each(shell_scripts, offer, &ShellScript::first);
    } else if (before_ == Words{"list"}) {
      std::ranges::for_each(registry_->kinds(), offer);
      offer("yamls");
    } else if (before_.size() == 2 && before_.front() == "list") {
      std::string_view kind = before_.back();
      if (kind.ends_with('s')) kind.remove_suffix(1);
      std::ranges::for_each(registry_->plugins(kind), offer, &PluginInfo::name);
    }
  }

  /// One level at a time.
  void offer_keys() const {
    std::vector<detail::KeyAndValues> known = keys(before_);
    // A section such as `sharding` has keys only once it is given.
    if (const size_t dot = typed_.rfind('.'); dot != std::string::npos) {
      const auto is_inside = [section = typed_.substr(0, dot + 1)](const auto& item) {
        return ("--" + item.key).starts_with(section);
      };
      Words opened = before_;
      opened.push_back(typed_.substr(0, dot) + "={}");
      if (std::ranges::none_of(known, is_inside)) known = keys(std::move(opened));
    }
    for (const auto& [key, values] : known) {
      const std::string flag = "--" + key;
      if (flag.find('.', typed_.size()) == std::string::npos) offer(flag);
    }
  }

  void offer_values() const {
    const auto is_key = [](const std::string& word) { return word.starts_with("--"); };
    const auto flag = std::ranges::find_if(before_.crbegin(), before_.crend(), is_key);
    if (flag == before_.crend()) return;
    const std::string name = flag->substr(2);
    for (const auto& [key, values] : keys({before_.begin(), std::prev(flag.base())})) {
      if (key == name || key.ends_with('.' + name)) std::ranges::for_each(values, offer);
    }
  }

  /// Libraries under `plugins` are not loaded: a Tab must run nobody's code.
  std::vector<detail::KeyAndValues> keys(Words words) const {
    if (std::ranges::count(run_commands, before_.front()) == 0) return {};
    Sources sources;
    if (const auto option = std::ranges::find_if(words, is_file_option); words.end() - option > 1) {
      if (const auto file = find_yaml(option[1]); is_regular_file(file)) sources.file = file;
      words.erase(option, option + 2);
    }
    sources.arguments.assign(words.begin() + 1, words.end());
    RunHparams run;
    return detail::possible_keys(detail::slot_of(run), *registry_, sources);
  }

  const Registry* registry_;
  /// Starts with the command, if that is known.
  Words before_;
  std::string typed_;
};

}  // namespace

int completion(const Registry& registry, const Words& words) {
  const CommandLine line("completion",
                         "Prints the script that completes this program in bash, zsh or fish.", {},
                         words, "SHELL");
  if (line.print_help(registry)) return 0;
  const auto* const found = std::ranges::find(shell_scripts, line.operand(), &ShellScript::first);
  if (found == shell_scripts.end()) {
    throw ConfigError("there is no script for '{}'; choose bash, zsh or fish", line.operand());
  }
  const std::string name = program_name();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (!std::ranges::all_of(name, is_plain)) {
    throw ConfigError("a script cannot name the program '{}'; use only letters, digits, _, - and .",
                      name);
  }
  fmt::print("{}", replace_all(std::string(found->second), "composer", name));
  return 0;
}

int complete(const Registry& registry, const Words& words) {
  if (!words.empty()) Completer(registry, words).print();
  return 0;
}

}  // namespace composer::cli
