// A release's keys, with their defaults and choices, and its commands' options stay for good.
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/hparams/dump.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

#include <tests/support/composer_process.h>

namespace composer::test::keys_test {
namespace {

using nlohmann::json;
using Lines = std::set<std::string>;

/// `KEY`, `KEY = DEFAULT` and `KEY: CHOICE`, for all keys below `path`.
void add_keys(const json& schema, const std::string& path, Lines& lines) {
  if (!schema.is_object()) return;
  lines.insert(path);
  if (schema.contains("default")) lines.insert(path + " = " + schema.at("default").dump());
  for (const json& choice : schema.value("enum", json::array())) {
    lines.insert(path + ": " + choice.get<std::string>());
  }
  const json properties = schema.value("properties", json::object());
  for (const auto& key : properties.items()) add_keys(key.value(), path + '.' + key.key(), lines);
  add_keys(schema.value("items", json()), path, lines);
  for (const json& form : schema.value("anyOf", json::array())) add_keys(form, path, lines);
}

void add_options(const std::string& command, Lines& lines) {
  std::istringstream names(command + " --list_options");
  std::vector<std::string> words;
  for (std::string word; names >> word;) words.push_back(word);
  std::istringstream options(ComposerProcess(".", words).wait().out);
  for (std::string option; options >> option;)
    lines.insert(fmt::format("composer {} {}", command, option));
}

}  // namespace

TEST_CASE("every key, default, choice and option of release 0.1 is there") {
  Lines present;
  const json schema = json::parse(json_schema<RunHparams>(builtin_registry()));
  add_keys(schema, "run", present);
  for (const auto& part : schema.at("definitions").items()) {
    constexpr std::string_view prefix = "plugin.";
    if (part.key().starts_with(prefix))
      add_keys(part.value(), part.key().substr(prefix.size()), present);
  }
  for (const char* command :
       {"train", "eval", "predict", "bench", "tune", "report", "data tokenize", "data vocab",
        "list", "inspect", "export", "schema", "completion"}) {
    add_options(command, present);
  }

  std::ifstream released("tests/compatibility/keys_0_1.txt");
  REQUIRE(released.is_open());
  for (std::string line; std::getline(released, line);) CHECK_MESSAGE(present.contains(line), line);
}

}  // namespace composer::test::keys_test
