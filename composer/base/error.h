#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include <composer/base/export.h>

namespace composer {

/// The base of everything that the library throws. A message names the cause, then the fix.
class COMPOSER_API Error : public std::runtime_error {
 public:
  /// Formats the message as `fmt::format` does.
  template <class... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

/// Hparams or arguments that cannot work.
class COMPOSER_API ConfigError : public Error {
 public:
  using Error::Error;
};

/// A file or download that is missing, damaged or cannot be written.
class COMPOSER_API DataError : public Error {
 public:
  using Error::Error;
};

/// The machine, the device or `memory_limit` has no room for a tensor.
class COMPOSER_API OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// Another rank has failed, or cannot be reached in time. The cause is there, not here.
class COMPOSER_API RankError : public Error {
 public:
  using Error::Error;
};

}  // namespace composer
