#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/detail/description.h>

namespace composer::detail {

/// A mixin of a file's root, for keys that are another spelling of others. Loading checks those
/// keys first, then has them rewritten, and only then checks the rest.
struct COMPOSER_API Translation {
  /// Whether a source sets the dotted key, even if only to its default.
  using IsGiven = std::function<bool(std::string_view key)>;

  struct Result {
    /// What stands in the way.
    std::vector<Problem> problems;
    /// For a key that has been filled in, the one at which to report what is wrong inside it.
    std::map<std::string, std::string> written_as;
  };

  /// The root's mixin that holds the other spelling.
  Slot (*foreign)(void* root) = nullptr;
  Result (*apply)(void* root, const IsGiven& is_given) = nullptr;

  void describe(Schema& /*schema*/) {}
};

}  // namespace composer::detail
