// Files by location: a path, or a URL that an optional component serves. Every failure is a
// DataError with the location and the cause.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/progress.h>

namespace composer::detail {

class COMPOSER_API Input {
 public:
  virtual ~Input() = default;

  /// Names the file in messages.
  virtual std::string name() const = 0;
  virtual int64_t size() const = 0;
  /// Fills all of `target`.
  virtual void read(int64_t offset, std::span<char> target) = 0;

  std::string read_text(int64_t offset, int64_t count);
};

/// A file that appears whole when it is finished, and not at all if it is dropped before.
class COMPOSER_API Output {
 public:
  virtual ~Output() = default;

  virtual void write(std::string_view bytes) = 0;
  /// Returns when the file is durable. It replaces any other of its name.
  virtual void finish() = 0;
};

/// Any thread may use it.
class COMPOSER_API Store {
 public:
  virtual ~Store() = default;

  /// Null if there is no such file, or if it is a folder.
  virtual std::unique_ptr<Input> open(const std::string& location, const Progress& progress) = 0;
  virtual std::unique_ptr<Output> create(const std::string& location) = 0;
  /// The names of the files and folders directly inside. A missing folder has none.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  /// Removes a file, if it is there.
  virtual void remove(const std::string& location) = 0;
};

/// The store that serves the location. Throws ConfigError if there is none.
COMPOSER_API std::shared_ptr<Store> store_for(const std::string& location);

/// Throws if there is no such file.
COMPOSER_API std::unique_ptr<Input> open_file(const std::string& location,
                                              const Progress& progress = {});

COMPOSER_API bool is_url(std::string_view location);

/// The location of `name` in `folder`. A URL keeps its query.
COMPOSER_API std::string join_location(std::string_view folder, std::string_view name);
/// The folder that holds the location. A URL keeps its query.
COMPOSER_API std::string parent_location(std::string_view location);
/// The location as messages show it: a URL loses its password and query, which may be secret.
COMPOSER_API std::string display_location(std::string_view location);

}  // namespace composer::detail
