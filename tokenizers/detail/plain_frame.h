#pragma once

#include <composer/core/tokenizer.h>

namespace composer::detail {

/// The begin id, and then each text with the end id, as far as there are such ids.
inline Encoding plain_frame(const SpecialIds& specials, std::span<const int64_t> first,
                            std::optional<std::span<const int64_t>> second) {
  Encoding framed;
  if (specials.begin) framed.ids.push_back(*specials.begin);
  const auto append = [&](std::span<const int64_t> ids, int64_t type) {
    framed.ids.insert(framed.ids.end(), ids.begin(), ids.end());
    if (specials.end) framed.ids.push_back(*specials.end);
    framed.type_ids.resize(framed.ids.size(), type);
  };
  append(first, 0);
  if (second) append(*second, 1);
  return framed;
}

}  // namespace composer::detail
