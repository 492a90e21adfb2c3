#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/files.h>
#include <composer/base/name_pattern.h>
#include <composer/base/store.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

/// Declares a local folder whose name may have the placeholders that last the whole run.
inline void describe_folder(Schema& s, std::optional<std::string>& folder, std::string_view help) {
  s.field("folder", folder, help);
  if (!folder) return;
  s.check(!is_url(*folder), "folder", "must be on this machine; give a path");
  s.check("folder", [&folder] { fill_name(*folder, {}); });
}

inline std::filesystem::path folder_or(const std::optional<std::string>& folder,
                                       const NameFields& fields,
                                       const std::filesystem::path& otherwise) {
  return folder ? expand_home(fill_name(*folder, fields)) : otherwise;
}

}  // namespace composer::detail
