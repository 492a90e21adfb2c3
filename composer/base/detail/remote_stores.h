#pragma once

#include <memory>
#include <string>

#include <composer/base/detail/store.h>

namespace composer::detail {

/// The store for the URL's scheme. Its component is loaded at the first call.
std::shared_ptr<Store> remote_store(const std::string& url);

}  // namespace composer::detail
