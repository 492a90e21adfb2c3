#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <composer/core/state.h>
#include <composer/kernels/detail/streams.h>
#include <composer/trainer/detail/capture_timing.h>
#include <composer/trainer/detail/engine.h>
#include <composer/trainer/detail/pass_graph.h>

namespace composer::detail {

/// Replaces a step's launches with two CUDA graphs, wherever that is safe: one of the passes and
/// one of the update, so that plugins can act between them. Says once why it does not.
class StepGraphs {
 public:
  /// Two ways to go from before_forward to after_backward.
  struct Passes {
    std::function<void()> eagerly;
    /// With no effect on the host but the state's batch, outputs and loss terms, and the gradients.
    std::function<void()> for_capture;
    RandomKey draws;
  };

  StepGraphs(State& state, const Engine& engine);

  /// Takes the model as it is now.
  void start();
  /// Gives back the graphs' memory.
  void forget();
  void decline(std::string_view reason);
  bool holds_memory() const { return passes_ || update_; }
  /// For work that has run out of memory: if there are graphs, training goes on without them.
  /// Returns whether there were.
  bool make_room();

  /// Whether `run_passes` may be called for the state's batch.
  bool allows_batch();
  /// Returns whether a graph ran in their place.
  bool run_passes(const Passes& passes);
  /// The same for every learner's `apply_gradients`, which is left to the caller if none did.
  bool replay_update(const at::Tensor& skip);

 private:
  Fingerprint fingerprint_passes(const Batch& batch) const;
  void capture_passes(const Passes& passes, const Fingerprint& step);
  void check_passes(const Passes& passes);
  /// Returns whether it succeeded.
  bool try_capture(const c10::Stream& stream, const std::function<void()>& capture);
  void give_up(std::string_view reason);

  State& state_;
  const Engine& engine_;
  /// The default stream cannot capture.
  BorrowedStream stream_;
  /// Destroying a graph may free cuBLAS's workspace for its stream, so the two must not share one.
  BorrowedStream update_stream_;
  bool has_given_up_ = false;
  /// The batches in a row that a plugin has kept eager.
  int64_t refusals_ = 0;
  std::set<std::string, std::less<>> reasons_;

  /// Of the network. Listing them for every step would cost more than a small step does.
  std::vector<std::shared_ptr<torch::nn::Module>> modules_;
  std::vector<at::Tensor> parameters_;
  std::vector<at::Tensor> buffers_;

  CaptureTiming timing_;
  std::optional<PassGraph> passes_;
  Fingerprint passes_fingerprint_;
  bool passes_are_checked_ = false;
  bool replayed_passes_ = false;

  CaptureTiming update_timing_;
  std::unique_ptr<Graph> update_;
  Fingerprint update_fingerprint_;
};

}  // namespace composer::detail
