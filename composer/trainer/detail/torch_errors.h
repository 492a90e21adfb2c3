#pragma once

#include <exception>

#include <c10/util/Exception.h>

#include <composer/base/error.h>

namespace composer::detail {

/// Runs `action`, and throws LibTorch's errors as ours. Their backtraces stay in the nested error.
template <class Action>
decltype(auto) translate_torch_errors(const Action& action) {
  try {
    return action();
  } catch (const c10::OutOfMemoryError& error) {
    std::throw_with_nested(OutOfMemoryError("{}", error.what_without_backtrace()));
  } catch (const c10::Error& error) {
    std::throw_with_nested(Error("{}", error.what_without_backtrace()));
  }
}

}  // namespace composer::detail
