#pragma once

#include <cstdint>
#include <functional>

namespace composer {

/// Hears how many of a file's bytes have been read.
using Progress = std::function<void(int64_t done, int64_t total)>;

}  // namespace composer
