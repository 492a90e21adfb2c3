#pragma once

#include <cstddef>
#include <string_view>

#include <composer/core/tokenizer.h>

namespace composer::detail {

/// One piece of a text ends at `end`, and the next begins at `resume`.
struct Cut {
  size_t end;
  size_t resume;
};

/// A place near the end of a long text where the two pieces, encoded apart, give the ids of the
/// whole. Where a tokenizer allows none, as within one endless word, it is between two characters.
Cut find_cut(const Tokenizer& tokenizer, std::string_view text);

}  // namespace composer::detail
