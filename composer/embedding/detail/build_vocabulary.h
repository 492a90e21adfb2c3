#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>

namespace composer::detail {

struct VocabularyColumn {
  std::string name;
  /// If there are any, only the rows of these relations count. Each is as the files have it: a name
  /// or an index.
  std::vector<std::string> relations;
};

struct VocabularyOptions {
  /// Files, folders or patterns.
  std::vector<std::filesystem::path> inputs;
  std::vector<VocabularyColumn> columns;
  std::string relation_column = "rel";
  int64_t min_count = 1;
  std::optional<int64_t> max_size;
  /// Called often. It may throw, and nothing is written then.
  std::function<void()> keep_going = [] {};
};

struct VocabularyCounts {
  /// Distinct ids, and how often they occur.
  int64_t entities = 0;
  int64_t uses = 0;
  int64_t kept_entities = 0;
  int64_t kept_uses = 0;
};

/// Writes a vocabulary, with a column `count`, into a folder that is new or empty. The most
/// frequent entity has row 0, and equally frequent ones are in the order of their ids or texts.
COMPOSER_API VocabularyCounts build_vocabulary(const std::filesystem::path& folder,
                                               const VocabularyOptions& options);

}  // namespace composer::detail
