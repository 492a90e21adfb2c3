#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>

namespace composer::detail {

/// A short form of LibTorch's message, if that says that CUDA or one of its libraries lacks memory.
COMPOSER_API std::optional<std::string> gpu_shortage(std::string_view message);

}  // namespace composer::detail
