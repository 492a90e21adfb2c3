#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <composer/base/detail/store.h>
#include <composer/datasets/detail/text/token_format.h>

namespace composer::detail {

/// A stretch of a corpus. It may begin and end within a text.
struct TokenRun {
  std::vector<uint32_t> ids;
  /// The places in `ids` at which texts end.
  std::vector<int64_t> ends;
  std::vector<double> labels;
};

/// Writes a token file that appears whole when it is finished, and not at all otherwise.
class TokenWriter {
 public:
  TokenWriter(const std::filesystem::path& path, int64_t vocab_size);

  void append(const TokenRun& run);
  /// Adds the counts to `info`, and returns it.
  TokenFileInfo finish(TokenFileInfo info);

 private:
  /// Bytes that wait for their turn in a file without a name, since they grow with the corpus.
  class Spill {
   public:
    explicit Spill(std::string beside);
    void write(std::string_view bytes);
    void copy_to(Output& output);

   private:
    [[noreturn]] void fail() const;

    std::string beside_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  };

  std::unique_ptr<Output> output_;
  TokenFileHeader header_;
  Spill ends_;
  Spill labels_;
  int64_t tokens_ = 0;
  int64_t texts_ = 0;
  uint32_t largest_id_ = 0;
};

}  // namespace composer::detail
