// Which GPU a rank computes on.
#pragma once

#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/core/process_group.h>

namespace composer::detail {

/// Makes this rank's GPU the calling thread's current one. A machine's ranks take the GPUs that
/// they see in turn. Does nothing for a rank that is alone there, or that sees none.
COMPOSER_API void take_gpu(const Placement& placement);

/// Makes `device` current, and connects it to the other ranks' while it has memory to spare.
/// Returns why tensors must go through the CPU, if they must. A collective.
COMPOSER_API std::optional<std::string> join_gpus(ProcessGroup& group, at::Device device);

}  // namespace composer::detail
