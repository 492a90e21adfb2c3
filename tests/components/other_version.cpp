// A component as another release would have built it.
#include <composer/base/detail/entry_point.h>

extern "C" COMPOSER_API const composer::detail::EntryPoint* composer_entry_point() {
  static const composer::detail::EntryPoint entry{"0.0.1", nullptr, nullptr};
  return &entry;
}
