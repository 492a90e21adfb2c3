// What the text of a cell means.
#pragma once

#include <string_view>

#include <composer/base/detail/table_file.h>

namespace composer::detail {

/// Removes white space, with no-break spaces, from both ends.
std::string_view unpadded(std::string_view cell);

/// The number that an unpadded cell holds if `mark` is the decimal mark, or else NaN. The other
/// mark, a space or an apostrophe may separate thousands. True is 1 and false is 0.
double cell_number(std::string_view cell, DecimalMark mark);

}  // namespace composer::detail
