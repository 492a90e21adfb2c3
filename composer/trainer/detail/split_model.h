#pragma once

#include <map>
#include <memory>
#include <string>

#include <composer/core/state.h>
#include <composer/trainer/detail/split_region.h>

namespace composer::detail {

/// Splits the state's model over a mesh's model axis, and records the result in `state.shards`.
class SplitModel {
 public:
  /// A collective. Each `parts` consecutive ranks of `all` will hold one model between them.
  SplitModel(State& state, ProcessGroup& all, int parts);

  /// Splits the layers that are still whole.
  void adopt();
  /// The ranks that hold the same part as this one.
  ProcessGroup& replicas() const { return *replicas_; }
  /// The ranks that hold the other parts, and this one.
  ProcessGroup& partners() const { return *partners_; }

 private:
  void adopt(const std::string& path, const nn::Split& split);
  void cut(const at::Tensor& parameter, int64_t dimension, int64_t blocks);

  State& state_;
  std::shared_ptr<ProcessGroup> partners_;
  std::shared_ptr<ProcessGroup> replicas_;
  /// By their outlets.
  std::map<const nn::Slot*, SplitRegion> regions_;
};

}  // namespace composer::detail
