#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <composer/base/progress.h>
#include <composer/core/tokenizer.h>
#include <composer/datasets/detail/text/reading.h>
#include <composer/datasets/detail/text/token_format.h>

namespace composer::detail {

struct TokenizeJob {
  std::vector<std::filesystem::path> files;
  Reading reading;
  std::string tokenizer_name;
  std::shared_ptr<const Tokenizer> tokenizer;
  /// As TokenFileInfo has it.
  std::string sources;
  /// 0 is one for each CPU.
  int threads = 0;
  Progress progress;
};

/// Writes the files' texts to a token file. This thread reads and writes while others encode, with
/// one piece each. Throws DataError, also if there is no text.
TokenFileInfo tokenize(const TokenizeJob& job, const std::filesystem::path& output);

}  // namespace composer::detail
