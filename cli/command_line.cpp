#include <composer/cli/command_line.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <limits>
#include <utility>

// The regular expressions that cxxopts uses by default are slow to compile and to start.
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/cli/shipped_yamls.h>
#include <composer/datasets/cifar.h>
#include <composer/datasets/image_folder.h>
#include <composer/datasets/imagenet.h>
#include <composer/datasets/mnist.h>
#include <composer/hparams/dump.h>
#include <composer/run/load_run.h>

namespace composer::cli {
namespace {

bool is_flag(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

/// `--save-template` and `--save_template` are one option.
const Option* find_option(const std::vector<Option>& options, std::string flag) {
  const auto underscored = [](std::string text) {
    std::ranges::replace(text, '-', '_');
    return text;
  };
  if (!is_flag(flag)) return nullptr;
  flag = underscored(std::move(flag));
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return flag == underscored("--" + option.name) || flag == std::string{'_', option.letter};
  });
  return found == options.end() ? nullptr : &*found;
}

/// Takes the command's own options out of `words`, each as one word `--name[=value]`. cxxopts
/// cannot be given the rest: it would take an override's `-0.1` for short options.
Words extract_options(const std::vector<Option>& options, Words& words, bool has_operands) {
  Words own;
  Words rest;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto equals = words[i].find('=');
    const Option* option = find_option(options, words[i].substr(0, equals));
    if (option == nullptr) {
      rest.push_back(words[i]);
      continue;
    }
    const auto value_follows = [&] {
      return i + 1 < words.size() && (!is_flag(words[i + 1]) || detail::parse_number(words[i + 1]));
    };
    std::string value = equals == std::string::npos ? "" : words[i].substr(equals);
    if (value.empty() && option->value != Option::Value::none && value_follows()) {
      value = "=" + words[++i];
    }
    if (value.size() < 2 && option->value == Option::Value::required) {
      throw ConfigError("--{0} needs a value: --{0} {1}", option->name, option->value_name);
    }
    if (!value.empty() && option->value == Option::Value::none) {
      throw ConfigError("--{} takes no value; remove '{}'", option->name, value);
    }
    if (value_follows() && !has_operands) {
      throw ConfigError("stray word '{}' after --{}; remove it, or put its flag before it",
                        words[i + 1], option->name);
    }
    own.push_back("--" + option->name + value);
  }
  words = std::move(rest);
  return own;
}

void declare(cxxopts::Options& parser, const Option& option) {
  std::shared_ptr<cxxopts::Value> value = cxxopts::value<std::string>();
  if (option.value == Option::Value::none) value = cxxopts::value<bool>();
  if (option.value == Option::Value::optional) value->implicit_value("-");
  const std::string letter = option.letter == '\0' ? "" : std::string{option.letter, ','};
  parser.add_options()(letter + option.name, option.help, value, option.value_name);
}

// `is_train` is true by default, as in Composer, which makes this an easy way to fool oneself.
void note_training_split(std::string_view name, const Choice<Dataset>& dataset) {
  const auto is_train = [](const auto* hparams) {
    return hparams != nullptr && hparams->is_train && !hparams->synthetic.use_synthetic;
  };
  if (const auto* split = dataset.find<Holdout>(); split != nullptr && split->use_holdout) return;
  if (is_train(dataset.find<MnistHparams>()) || is_train(dataset.find<CifarHparams>()) ||
      is_train(dataset.find<ImageNetHparams>())) {
    print_notice(
        fmt::format("{} is the training split; set is_train to false for the test split", name));
  } else if (is_train(dataset.find<ImageFolderHparams>())) {
    print_notice(fmt::format("{} is cropped at random; set is_train to false to evaluate", name));
  }
}

}  // namespace

CommandLine::CommandLine(const std::string& command, const std::string& summary,
                         std::vector<Option> options, Words words,
                         std::optional<std::string> operands)
    : rest_(std::move(words)),
      operand_names_(std::move(operands)),
      lists_keys_(command == "train") {
  const bool has_operands = operand_names_.has_value();
  if (!has_operands) {
    options.insert(options.begin(),
                   {"file", "The run's YAML file", Option::Value::required, "FILE", 'f'});
  }
  options.push_back({.name = "verbose", .help = "Show LibTorch's backtrace with an error"});
  options.push_back({.name = "help", .help = "Show this help", .letter = 'h'});

  cxxopts::Options parser(program_name() + ' ' + command, summary);
  parser.set_width(100).custom_help(
      has_operands ? *operand_names_ + (operand_names_->empty() ? "" : " ") + "[OPTION...]"
                   : "-f FILE [OPTION...] [--dotted.key VALUE...]");
  for (const Option& option : options) declare(parser, option);
  help_ = parser.help();
  if (rest_ == Words{options_query}) {
    option_names_.emplace();
    for (const Option& option : options) option_names_->push_back("--" + option.name);
    return;
  }

  if (!has_operands && !rest_.empty() && is_yaml_name(rest_.front())) {
    throw ConfigError("stray word '{0}'; to use it as the run's file, write -f {0}", rest_.front());
  }
  const Words own = extract_options(options, rest_, has_operands);
  if (const auto flag = std::ranges::find_if(rest_, is_flag); has_operands && flag != rest_.end()) {
    throw ConfigError("{} has no option '{}'\n{}", command, *flag, help_);
  }
  std::vector<const char*> arguments{"composer"};
  for (const std::string& word : own) arguments.push_back(word.c_str());
  const auto parsed = parser.parse(static_cast<int>(arguments.size()), arguments.data());
  for (const auto& given : parsed.arguments()) given_.emplace_back(given.key(), given.value());
}

Words CommandLine::values(const std::string& name) const {
  Words found;
  for (const auto& [key, text] : given_) {
    if (key == name) found.push_back(text);
  }
  return found;
}

std::optional<std::string> CommandLine::value(const std::string& name) const {
  const Words found = values(name);
  if (found.size() > 1) throw ConfigError("--{} is given {} times; keep one", name, found.size());
  return found.empty() ? std::nullopt : std::optional(found.front());
}

int CommandLine::integer(const std::string& name, int fallback) const {
  const auto text = value(name);
  if (!text) return fallback;
  const auto number = detail::parse_number(*text);
  if (!number || *number != std::trunc(*number) ||
      std::abs(*number) > std::numeric_limits<int>::max()) {
    throw ConfigError("--{}: '{}' is not a whole number of a usable size", name, *text);
  }
  return static_cast<int>(*number);
}

const Words& CommandLine::operands() const {
  if (rest_.empty()) {
    throw ConfigError("no {} was given\n{}",
                      detail::to_lower(operand_names_->substr(0, operand_names_->find('.'))),
                      help_);
  }
  return rest_;
}

const std::string& CommandLine::operand() const {
  allow_operands(1);
  return operands().front();
}

void CommandLine::allow_operands(size_t most) const {
  if (rest_.size() > most) throw ConfigError("stray word '{}'\n{}", rest_[most], help_);
}

bool CommandLine::print_help(const Registry& registry) const {
  if (option_names_) fmt::print("{}\n", fmt::join(*option_names_, "\n"));
  if (!has("help")) return option_names_.has_value();
  fmt::print("{}", help_);
  if (!operand_names_ && !lists_keys_) {
    fmt::print("\nEach key of the file is also a flag. `{} train --help` lists them.\n",
               program_name());
  } else if (!operand_names_) {
    Registry all = registry;
    detail::add_plugins_of(sources(), all);
    fmt::print("\nKeys of the file, each also a flag (`{} list` shows the plugins'):\n{}",
               program_name(), list_fields<RunHparams>(all));
  }
  return true;
}

Sources CommandLine::sources(const Words& more_overrides) const {
  Sources sources{.file = find_yaml(value("file").value_or("")),
                  .arguments = rest_,
                  .environment = process_environment()};
  sources.arguments.insert(sources.arguments.end(), more_overrides.begin(), more_overrides.end());
  return sources;
}

RunHparams CommandLine::load_run(const Registry& registry, const Words& more_overrides) const {
  if (!has("file") && rest_.empty()) {
    throw ConfigError("no run was given; name its YAML file with -f FILE");
  }
  auto [run, notices] = composer::load_run(sources(more_overrides), registry);
  for (const std::string& text : notices) print_notice(text);
  note_training_split("val_dataset", run.val_dataset);
  for (const auto& [evaluator, dataset] : run.evaluators)
    note_training_split(evaluator.label, dataset);
  return std::move(run);
}

std::string program_name() { return program_invocation_short_name; }

bool is_yaml_name(const std::string& word) {
  return !is_flag(word) && (word.ends_with(".yaml") || word.ends_with(".yml"));
}

void print_notice(std::string_view text) { fmt::print(stderr, "note: {}\n", text); }

void make_room_for(const std::filesystem::path& path) {
  if (const auto old = detail::move_aside(path); !old.empty()) {
    print_notice(fmt::format("the earlier {} is now {}", path.string(), old.string()));
  }
}

}  // namespace composer::cli
