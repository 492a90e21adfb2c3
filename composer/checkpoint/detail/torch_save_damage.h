#pragma once

#include <utility>

#include <composer/base/detail/store.h>
#include <composer/base/error.h>

namespace composer::detail {

template <class... Args>
DataError damaged_torch_save(const Input& file, fmt::format_string<Args...> cause, Args&&... args) {
  return DataError("{} is not a valid file of torch.save: {}; save or copy it again", file.name(),
                   fmt::format(cause, std::forward<Args>(args)...));
}

}  // namespace composer::detail
