#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/name_pattern.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

/// Checks a local path that may have the placeholders that last the whole run.
inline void check_local(Schema& s, std::string_view key, const std::optional<std::string>& path) {
  if (!path) return;
  s.check(!is_url(*path), key, "must be on this machine; give a path");
  s.check(key, [&path] { fill_name(*path, {}); });
}

inline void describe_folder(Schema& s, std::optional<std::string>& folder, std::string_view help) {
  s.field("folder", folder, help);
  check_local(s, "folder", folder);
}

inline std::filesystem::path path_or(const std::optional<std::string>& path,
                                     const NameFields& fields,
                                     const std::filesystem::path& otherwise) {
  return path ? expand_home(fill_name(*path, fields)) : otherwise;
}

}  // namespace composer::detail
