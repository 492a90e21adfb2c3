#pragma once

#include <exception>

#include <c10/util/Exception.h>

#include <composer/base/error.h>
#include <composer/trainer/detail/gpu_shortage.h>

namespace composer::detail {

/// Runs `action`, and throws LibTorch's errors as ours. Their backtraces stay in the nested error.
template <class Action>
decltype(auto) translate_torch_errors(const Action& action) {
  try {
    return action();
  } catch (const c10::Error& error) {
    const char* const message = error.what_without_backtrace();
    const auto shortage = gpu_shortage(message);
    if (shortage || dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr) {
      std::throw_with_nested(OutOfMemoryError("{}", shortage.value_or(message)));
    }
    std::throw_with_nested(Error("{}", message));
  }
}

}  // namespace composer::detail
