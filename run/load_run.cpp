#include <composer/run/load_run.h>

#include <composer/core/plugin_library.h>

namespace composer {
namespace {

/// In the current folder, like any path of a run; or else beside the file that names it.
std::filesystem::path find_library(const std::filesystem::path& library, const Sources& sources) {
  const auto beside = sources.file.parent_path() / library;
  std::error_code ignored;
  return !exists(library, ignored) && exists(beside, ignored) ? beside : library;
}

}  // namespace

Loaded<RunHparams> detail::load_with_plugins(Registry& registry, const Sources& sources,
                                             Completeness completeness) {
  std::vector<std::filesystem::path> libraries;
  const auto add_libraries = [&](Slot preview) {
    for (const auto& written : static_cast<const RunHparams*>(preview.address)->plugins) {
      try {
        add_plugin_library(registry, libraries.emplace_back(find_library(written, sources)));
      } catch (const Error& error) {
        throw ConfigError("plugins: {}", error.what());
      }
    }
  };
  Loaded<RunHparams> loaded{};
  loaded.notices =
      load_into(slot_of(loaded.hparams), registry, sources, completeness, add_libraries);
  // As they were found, so that a dump of the run finds them too.
  loaded.hparams.plugins = std::move(libraries);
  return loaded;
}

Loaded<RunHparams> load_run(const Sources& sources, Registry registry) {
  return detail::load_with_plugins(registry, sources, detail::Completeness::whole);
}

}  // namespace composer
