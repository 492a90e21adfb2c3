#pragma once

#include <functional>
#include <optional>
#include <string>

#include <composer/base/export.h>

namespace composer::detail {

/// Runs `work`, with its backward passes, and says how it depended on the host, if it did. A graph
/// would leave that out, and some of it would break a capture.
COMPOSER_API std::optional<std::string> find_host_work(const std::function<void()>& work);

}  // namespace composer::detail
