#include <fmt/format.h>

#include <composer/cli/commands.h>
#include <composer/hparams/dump.h>
#include <composer/run/run_hparams.h>

namespace composer::cli {

int schema(const Registry& registry, const Words& words) {
  constexpr std::string_view usage = "Usage: composer schema [--markdown]";
  if (words.empty()) {
    fmt::print("{}", json_schema<RunHparams>(registry));
  } else if (words == Words{"--markdown"}) {
    fmt::print("{}", reference_markdown<RunHparams>(registry));
  } else if (words == Words{"--help"} || words == Words{"-h"}) {
    fmt::print("Prints every key as a JSON Schema for editors, or as a reference page.\n{}\n",
               usage);
  } else {
    throw ConfigError("stray word '{}'\n{}", words.back(), usage);
  }
  return 0;
}

}  // namespace composer::cli
