#include <fmt/format.h>

#include <composer/cli/plugin_options.h>
#include <composer/hparams/dump.h>

namespace composer::cli {

int schema(const Registry& registry, const Words& words) {
  const CommandLine line("schema", "Prints every key as a JSON Schema for editors.",
                         with_plugin_options({{"markdown", "Print a reference page instead"}}),
                         words, "");
  if (line.print_help(registry)) return 0;
  line.allow_operands(0);
  const Registry all = with_plugins(registry, line);
  fmt::print("{}", line.has("markdown") ? reference_markdown<RunHparams>(all)
                                        : json_schema<RunHparams>(all));
  return 0;
}

}  // namespace composer::cli
