// Reads one checkpoint on all ranks. Rank 0 finds it, and sends the others what every rank holds
// whole. So only ranks that need rows of their own, or tables, must be able to reach its files.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/core/process_group.h>

namespace composer::detail {

/// How a run will cut its state. The weights are always read whole.
struct Division {
  int degree = 1;
  /// Whether the parameters are cut, and so the copies that algorithms keep of them.
  bool cuts_weights = false;

  bool operator==(const Division&) const = default;
};

/// Like `read_checkpoint`, on behalf of all ranks. It throws if any of them fails.
using JointReader = std::function<Checkpoint(const std::string& location, const ReadOptions&)>;

/// A collective. `choose` runs on rank 0, and may try several checkpoints. Every rank gets its own
/// part of the one that it returns.
std::optional<Checkpoint> read_jointly(
    ProcessGroup& group, const Division& division,
    const std::function<std::optional<Checkpoint>(const JointReader&)>& choose);

/// The whole of a tensor that `read_jointly` has divided. A collective.
at::Tensor join_rows(ProcessGroup& group, int degree, const Share& rows, const at::Tensor& own);

}  // namespace composer::detail
