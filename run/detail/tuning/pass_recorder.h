#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <torch/csrc/autograd/edge.h>

#include <composer/base/detail/stopwatch.h>
#include <composer/core/callback.h>
#include <composer/nn/recompute.h>
#include <composer/run/detail/tuning/tensor_memory.h>
#include <composer/tuner/detail/calibration.h>

namespace composer::detail {

/// Cuts each batch down to a few samples, and records where the step's memory and time go.
class PassRecorder : public Callback {
 public:
  explicit PassRecorder(TensorMemory memory) : memory_(memory) {}

  std::string_view name() const override { return "pass_recorder"; }
  void on(Event event, State& state) override;

  /// Starts to watch these, once the model has its final form.
  void watch(std::vector<nn::Segment> segments, const std::vector<at::Tensor>& weights);
  /// For the steps that follow.
  void prepare(int64_t samples, bool recompute);

  /// Of the last step. Its memory is in `kept`, whether or not it was recomputed.
  const Probe& probe() const { return finished_; }
  /// What the run held before that step, with no batch and no gradients.
  int64_t idle_bytes() const { return idle_bytes_; }
  /// What an algorithm held from one pass of that step to the next, which `probe` leaves out.
  int64_t carried_bytes() const { return carried_bytes_; }
  double bytes_per_sample() const { return bytes_per_sample_; }

 private:
  void begin_step(State& state);
  void cut_batch(State& state);
  void begin_forward();
  void enter_stretch(int stretch);
  void end_stretch();
  void note_gradient(int weight, int64_t bytes);
  void time_accumulation(State& state);
  /// The most that was held since the last call, beyond the base, the carried bytes and the
  /// finished gradients.
  double take_peak() const;
  /// The seconds since the last call, once the device has done its work.
  double lap();

  TensorMemory memory_;
  std::vector<nn::Segment> segments_;
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> wrappers_;
  /// Held, since a hook lasts only as long as its node.
  std::vector<torch::autograd::Edge> accumulators_;
  size_t weight_count_ = 0;
  int64_t samples_ = 1;

  Probe probe_;
  Probe finished_;
  Stopwatch watch_;
  int stretch_ = 0;
  int64_t idle_bytes_ = 0;
  int64_t base_bytes_ = 0;
  int64_t gradient_bytes_ = 0;
  std::optional<int64_t> first_pass_bytes_;
  int64_t carried_bytes_ = 0;
  double bytes_per_sample_ = 0;
};

}  // namespace composer::detail
