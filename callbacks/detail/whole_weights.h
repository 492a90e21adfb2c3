#pragma once

#include <functional>

#include <composer/checkpoint/detail/deferred.h>
#include <composer/core/state.h>

namespace composer::detail {

/// A collective, which runs `use` on rank 0 with the whole model. The weights of embedding tables
/// are stand-ins, whose rows the source fetches from the ranks that hold them.
void with_whole_weights(const State& state,
                        const std::function<void(const NamedTensors&, const RowSource&)>& use);

}  // namespace composer::detail
