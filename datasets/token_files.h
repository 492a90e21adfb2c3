// Token files hold a corpus as ids. Datasets map them into memory, so their size does not matter.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/progress.h>

namespace composer {

/// What `write_token_file` reads, and how.
struct TokenizeOptions {
  /// Files, or folders of them.
  std::vector<std::filesystem::path> inputs;
  /// Which of a folder's files to read.
  std::string split = "train";
  /// `bytes`, a tokenizer's file or folder, or a model on the Hugging Face hub.
  std::string tokenizer_name;
  /// One for documents, or a source and a target. By default `text`, or else `input_ids`.
  std::vector<std::string> columns;
  /// Each line of a plain text file is a document, and not the whole file.
  bool line_by_line = false;
  /// 0 is one for each CPU. The file is the same for any number.
  int threads = 0;
  /// Hears how many bytes of the inputs have been read. It may throw to stop the work.
  Progress progress;
};

/// What a token file holds.
struct TokenCounts {
  /// Documents, or pairs.
  int64_t records = 0;
  /// With the end id after each text, where one is added.
  int64_t tokens = 0;
};

/// Writes a token file, which appears whole or not at all. Throws ConfigError or DataError.
COMPOSER_API TokenCounts write_token_file(const std::filesystem::path& output,
                                          const TokenizeOptions& options);

}  // namespace composer
