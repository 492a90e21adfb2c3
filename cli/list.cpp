#include <fmt/format.h>

#include <composer/cli/commands.h>
#include <composer/hparams/dump.h>

namespace composer::cli {

int list(const Registry& registry, const Words& words) {
  constexpr std::string_view usage = "Usage: composer list [KIND [NAME]]";
  if (words == Words{"--help"} || words == Words{"-h"}) {
    fmt::print("Shows the plugins, or the keys of one.\n{}\n", usage);
    return 0;
  }
  if (words.size() > 2) throw ConfigError("stray word '{}'\n{}", words[2], usage);
  Words filter = words;
  filter.resize(2);
  fmt::print("{}", list_plugins(registry, filter[0], filter[1]));
  return 0;
}

}  // namespace composer::cli
