#include <composer/cli/shipped_yamls.h>

#include <algorithm>
#include <optional>
#include <system_error>

#include <composer/base/detail/component.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::cli {
namespace {

std::optional<std::filesystem::path> find_shipped_folder() {
  // The libraries are in lib or lib64, or on Debian one folder deeper.
  for (const char* prefix : {"..", "../.."}) {
    std::error_code missing;
    auto folder = canonical(detail::library_folder() / prefix / "share/composer", missing);
    if (!missing) return folder;
  }
  return std::nullopt;
}

}  // namespace

std::filesystem::path shipped_folder() {
  if (const auto folder = find_shipped_folder()) return *folder;
  throw DataError("there is no share/composer beside {}; install composer again",
                  detail::library_folder().string());
}

std::vector<std::string> shipped_yamls() {
  const auto folder = shipped_folder();
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "yamls")) {
    if (entry.path().extension() == ".yaml")
      names.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(names);
  return names;
}

std::filesystem::path find_yaml(std::string_view name) {
  auto own = detail::expand_home(name);
  std::error_code ignored;
  if (!name.starts_with("yamls/") || exists(own, ignored)) return own;
  const auto folder = find_shipped_folder();
  return folder && exists(*folder / name, ignored) ? *folder / name : own;
}

}  // namespace composer::cli
