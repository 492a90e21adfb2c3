#pragma once

#include <span>

#include <composer/core/log.h>

namespace composer::detail {

/// Brings the values to the host with one wait, so that reading them waits no more.
COMPOSER_API void fetch_together(std::span<LogValue* const> values);

}  // namespace composer::detail
