#pragma once

#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/core/tokenizer.h>

namespace composer::detail {

using Ids = std::vector<int64_t>;
using IdRows = std::vector<Ids>;

/// The most tokens in one row of a batch.
inline constexpr int64_t max_row_tokens = 1 << 24;

/// A label that no loss counts.
inline constexpr int64_t ignored_label = -100;

inline int64_t pad_id_of(const SpecialIds& ids) { return ids.pad.value_or(ids.end.value_or(0)); }

/// At least 1.
int64_t longest_of(const IdRows& rows);
/// int64 of [rows, length], with `filler` after each row's end.
at::Tensor padded(const IdRows& rows, int64_t length, int64_t filler);
/// The same shape: 1 where a row has an id, and 0 after.
at::Tensor real_places(const IdRows& rows, int64_t length);

}  // namespace composer::detail
