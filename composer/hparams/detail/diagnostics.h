// Gathers the errors and notices of one load, and enforces its limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/hparams/detail/node.h>

namespace composer::detail {

// docs/configuration.md states these.
inline constexpr int64_t max_file_bytes = 1'000'000;
inline constexpr int max_files = 100;
inline constexpr size_t max_depth = 64;
inline constexpr size_t max_values = 100'000;
inline constexpr size_t max_text_bytes = 16'000'000;
inline constexpr size_t max_errors = 100;

class Diagnostics {
 public:
  /// Records an error. One too many throws them all.
  void error(const Origin& origin, std::string_view key, std::string_view message);
  /// Records an error after which loading cannot go on, and throws them all.
  [[noreturn]] void fatal(const Origin& origin, std::string_view key, std::string_view message);
  void notice(const Origin& origin, std::string_view key, std::string_view message);

  /// Counts a value that has been read or copied, with all in it. Throws at a limit.
  void charge(const Node& node, const Origin& origin, size_t depth);
  void charge_text(size_t bytes, const Origin& origin);

  const std::set<std::string>& failed_keys() const { return failed_keys_; }

  /// Throws the errors as one ConfigError, if there are any. Otherwise returns the notices.
  std::vector<std::string> finish() const;

 private:
  std::string error_lines() const;

  std::vector<std::pair<Origin, std::string>> errors_;
  std::set<std::string> failed_keys_;
  std::vector<std::string> notices_;
  size_t values_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace composer::detail
