#pragma once

#include <cstddef>
#include <span>

#include <composer/core/process_group.h>

namespace composer::detail {

/// Combines rows of `count` numbers, in their order, into `result`, which may be one of them.
/// Half-precision numbers are rounded once, at the end.
void reduce_rows(std::span<std::byte* const> rows, std::byte* result, int64_t count,
                 at::ScalarType type, Reduction reduction);

/// Throws Error for a type that cannot be reduced.
void check_reducible(at::ScalarType type);

}  // namespace composer::detail
