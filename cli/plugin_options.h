// How the commands that only describe plugins learn of a user's own.
#pragma once

#include <vector>

#include <composer/cli/command_line.h>
#include <composer/cli/shipped_yamls.h>
#include <composer/run/load_run.h>

namespace composer::cli {

inline std::vector<Option> with_plugin_options(std::vector<Option> options) {
  constexpr auto required = Option::Value::required;
  options.push_back(
      {"plugins", "Include this library's plugins. It may be repeated", required, "LIBRARY"});
  options.push_back({"file", "Include the plugins that this run names", required, "FILE", 'f'});
  return options;
}

inline Registry with_plugins(Registry registry, const CommandLine& line) {
  Sources sources{.file = find_yaml(line.value("file").value_or("")),
                  .arguments = line.values("plugins"),
                  .environment = process_environment()};
  if (line.has("plugins")) sources.arguments.insert(sources.arguments.begin(), "--plugins");
  detail::add_plugins_of(sources, registry);
  return registry;
}

}  // namespace composer::cli
