#include <composer/run/load_run.h>

#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include <composer/base/error.h>
#include <composer/core/plugin_library.h>

namespace composer {
namespace {

/// In the current folder, like any path of a run; or else beside the file that names it.
std::filesystem::path find_library(const std::filesystem::path& library, const Sources& sources) {
  const auto beside = sources.file.parent_path() / library;
  std::error_code ignored;
  return !exists(library, ignored) && exists(beside, ignored) ? beside : library;
}

/// Returns where they were found.
std::vector<std::filesystem::path> add_libraries(detail::Slot run, const Sources& sources,
                                                 Registry& registry) {
  std::vector<std::filesystem::path> libraries;
  for (const auto& written : static_cast<const RunHparams*>(run.address)->plugins) {
    // As after a reference that has failed, which the load itself will report.
    if (written.empty()) continue;
    try {
      add_plugin_library(registry, libraries.emplace_back(find_library(written, sources)));
    } catch (const Error& error) {
      throw ConfigError("plugins: {}", error.what());
    }
  }
  return libraries;
}

}  // namespace

Loaded<RunHparams> detail::load_with_plugins(Registry& registry, const Sources& sources,
                                             Completeness completeness, RunHparams initial) {
  std::vector<std::filesystem::path> libraries;
  Loaded<RunHparams> loaded{.hparams = std::move(initial)};
  loaded.notices = load_into(slot_of(loaded.hparams), registry, sources, completeness,
                             [&](Slot run) { libraries = add_libraries(run, sources, registry); });
  if (libraries.size() < loaded.hparams.plugins.size()) {
    throw ConfigError("plugins: an item is empty; give a library's path, or remove it");
  }
  // As they were found, so that a dump of the run finds them too.
  loaded.hparams.plugins = std::move(libraries);
  return loaded;
}

void detail::add_plugins_of(const Sources& sources, Registry& registry) {
  RunHparams discarded;
  bool are_added = false;
  try {
    load_into(slot_of(discarded), registry, sources, Completeness::partial, [&](Slot run) {
      add_libraries(run, sources, registry);
      are_added = true;
    });
  } catch (const ConfigError&) {
    if (!are_added) throw;
  }
}

Loaded<RunHparams> load_run(const Sources& sources, Registry registry) {
  return detail::load_with_plugins(registry, sources, detail::Completeness::whole);
}

}  // namespace composer
