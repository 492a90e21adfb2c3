#pragma once

#include <string_view>

#include <composer/kernels/span.h>

namespace composer::detail {

constexpr std::string_view hook_operator = "composer::hook";

/// Tells observers that a layer is about to call a function that it was given. That may do other
/// work next time, so it must not go into a graph.
inline void note_hook(const at::Tensor& input) { const Span span(hook_operator, input); }

}  // namespace composer::detail
