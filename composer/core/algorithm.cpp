#include <composer/core/algorithm.h>

#include <composer/base/error.h>

namespace composer {

void detail::check_compatible(std::span<const std::shared_ptr<Algorithm>> algorithms) {
  for (const auto& one : algorithms) {
    for (const auto& other : algorithms) {
      if (&one == &other) continue;
      if (const auto reason = one->conflict_with(*other)) {
        throw ConfigError("{} cannot go with {}: {}", one->name(), other->name(), *reason);
      }
    }
  }
}

}  // namespace composer
