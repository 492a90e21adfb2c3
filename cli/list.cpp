#include <fmt/format.h>

#include <composer/cli/plugin_options.h>
#include <composer/cli/shipped_yamls.h>
#include <composer/hparams/dump.h>

namespace composer::cli {

int list(const Registry& registry, const Words& words) {
  const CommandLine line(
      "list", "Shows the plugins, or the keys of one. The kind `yamls` shows the shipped files.",
      with_plugin_options({}), words, "[KIND [NAME]]");
  if (line.print_help(registry)) return 0;
  Words filter = line.rest();
  if (filter == Words{"yamls"}) {
    fmt::print(stderr, "These are in {}, and -f finds them from any folder:\n",
               shipped_folder().string());
    for (const std::string& name : shipped_yamls()) fmt::print("{}\n", name);
    return 0;
  }
  line.allow_operands(2);
  filter.resize(2);
  fmt::print("{}", list_plugins(with_plugins(registry, line), filter[0], filter[1]));
  return 0;
}

}  // namespace composer::cli
