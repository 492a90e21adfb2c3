#pragma once

#include <memory>

#include <composer/base/detail/store.h>

namespace composer::detail {

/// The machine's own files. A device or pipe, such as /dev/stdout, is written in place.
std::shared_ptr<Store> local_store();

}  // namespace composer::detail
