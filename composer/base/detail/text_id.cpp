#include <composer/base/detail/text_id.h>

#include <limits>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace composer::detail {

int64_t id_of_text(std::string_view text) {
  return static_cast<int64_t>(XXH3_64bits(text.data(), text.size())) &
         std::numeric_limits<int64_t>::max();
}

}  // namespace composer::detail
