#include <composer/core/plugin_library.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer {
namespace {

constexpr int64_t max_library_bytes = int64_t{4} << 30;

/// What COMPOSER_PLUGIN_LIBRARY has written into the file. It is read from there, since loading a
/// library for other versions could already crash, or fail with a mangled name for a reason.
std::optional<std::string> versions_in(std::string_view library) {
  constexpr std::string_view opening = "Plugins for ";
  constexpr size_t longest_stamp = 80;
  const auto is_text = [](unsigned char c) { return std::isprint(c) != 0; };
  // Other text may begin alike, as `opening` itself does in our own library.
  for (size_t start = library.find(opening); start != std::string_view::npos;
       start = library.find(opening, start + 1)) {
    const std::string_view rest = library.substr(start + opening.size(), longest_stamp);
    std::string stamp(rest.begin(), std::ranges::find_if_not(rest, is_text));
    if (stamp.starts_with("composer ") && stamp.find(" with LibTorch ") != std::string::npos)
      return stamp;
  }
  return std::nullopt;
}

}  // namespace

void add_plugin_library(Registry& registry, const std::filesystem::path& library) {
  constexpr std::string_view ours = "composer " COMPOSER_VERSION " with LibTorch " TORCH_VERSION;
  constexpr std::string_view fix = "build it again against this installation";
  const std::string name = library.string();
  if (std::error_code ignored; !is_regular_file(library, ignored)) {
    throw ConfigError("there is no library {}; build it, or correct its path", name);
  }
  const auto theirs = versions_in(detail::read_file(library, max_library_bytes));
  if (!theirs) {
    throw ConfigError(
        "{} is no library of plugins; one of its sources needs COMPOSER_PLUGIN_LIBRARY", name);
  }
  if (*theirs != ours) {
    throw ConfigError("{} was built for {}, and this is {}; {}", name, *theirs, ours, fix);
  }
  const auto add_plugins = detail::open_library(library, fix).add_plugins;
  try {
    add_plugins(registry);
  } catch (const std::exception& error) {
    throw ConfigError("{}: {}", name, error.what());
  }
}

}  // namespace composer
