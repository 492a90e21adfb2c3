#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <composer/core/process_group.h>
#include <composer/nn/splittable.h>

namespace composer::detail {

/// Gives each rank its own random draws for a while, and then the stream that they share again.
class OwnDraws {
 public:
  /// False if it has begun already. After a pass that failed, it has not: each pass is seeded anew.
  bool begin(at::Device device, int rank);
  void end(at::Device device);

 private:
  std::optional<uint64_t> own_seed_;
  uint64_t next_shared_seed_ = 0;
  /// States of the generator.
  at::Tensor shared_;
  at::Tensor unused_;
};

/// Makes the calls of a Split, whose layers hold only this rank's units, give the whole result:
/// the ranks sum the outlet's outputs, and in the backward pass the gradients of the inlets' input.
class SplitRegion {
 public:
  /// `bias` is the outlet's member, which may be undefined.
  SplitRegion(const nn::Split& split, at::Tensor& bias, std::shared_ptr<ProcessGroup> group);
  SplitRegion(const SplitRegion&) = delete;
  SplitRegion& operator=(const SplitRegion&) = delete;

 private:
  at::Tensor enter(const at::Tensor& input);
  at::Tensor leave(const at::Tensor& input, const nn::SideInputs& side, const nn::Slot::Call& call);

  std::shared_ptr<ProcessGroup> group_;
  /// Keeps `bias_` alive.
  std::shared_ptr<torch::nn::Module> outlet_;
  at::Tensor& bias_;
  std::shared_ptr<const nn::Slot::Wrapper> entrance_;
  std::shared_ptr<const nn::Slot::Wrapper> exit_;
  OwnDraws draws_;
  /// The last input, and what its inlet got for it. Inlets that share these share one sum.
  at::Tensor outside_;
  at::Tensor inside_;
};

}  // namespace composer::detail
