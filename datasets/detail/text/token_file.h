#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <composer/datasets/detail/text/token_format.h>

namespace composer::detail {

/// The tokens in [begin, end).
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// A token file that is mapped into memory. Any thread may read it. Throws DataError.
class TokenFile {
 public:
  explicit TokenFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  const TokenFileInfo& info() const { return info_; }

  /// With its separator.
  Extent extent_of(int64_t text) const;
  int64_t text_at(int64_t token) const;
  void copy(int64_t first_token, std::span<int64_t> ids) const;
  double label(int64_t record) const { return labels_[record]; }

 private:
  std::string_view map();
  [[noreturn]] void throw_damaged() const;

  std::string name_;
  std::shared_ptr<const char> mapping_;
  TokenFileHeader header_;
  TokenFileInfo info_;
  const char* ids_ = nullptr;
  std::span<const int64_t> ends_;
  const double* labels_ = nullptr;
};

}  // namespace composer::detail
