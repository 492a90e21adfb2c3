// Hparams that the datasets of text have in common.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/base/progress.h>

namespace composer {

class Schema;

/// Where the text is, and how it becomes ids.
struct COMPOSER_API TextFiles {
  std::vector<std::filesystem::path> datadir;
  std::string split = "train";
  std::optional<std::string> tokenizer_name;
  std::optional<std::filesystem::path> cache_dir;
  /// Hears how many bytes of the files are tokenized. It has no key, since a run sets it.
  Progress progress;

  void describe(Schema& s);
};

/// What a language model's corpus takes for a document.
struct COMPOSER_API Documents {
  std::optional<std::string> text_column;
  bool line_by_line = false;

  void describe(Schema& s);
};

/// How documents become rows.
enum class GroupMethod : uint8_t {
  /// They are joined end to end, and cut into full rows.
  concat,
  /// The same, but with segments, so that no token sees or predicts another document.
  pack,
  /// Each has a row, which is cut or padded.
  truncate,
};

constexpr auto enum_names(GroupMethod /*tag*/) {
  using enum GroupMethod;
  return std::to_array<EnumName<GroupMethod>>(
      {{"concat", concat}, {"pack", pack}, {"truncate", truncate}});
}

/// How long the rows of a batch are.
enum class Padding : uint8_t { max_length, longest };

constexpr auto enum_names(Padding /*tag*/) {
  using enum Padding;
  return std::to_array<EnumName<Padding>>({{"max_length", max_length}, {"longest", longest}});
}

}  // namespace composer
