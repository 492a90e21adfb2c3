#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <composer/core/state.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {

/// A forward and a backward pass, captured with tensors of their own for the batch and the results.
class PassGraph {
 public:
  /// Captures `passes` on the current stream, for batches like `batch`. They run on the state, and
  /// give `parameters` their gradients; both are left as they were.
  PassGraph(State& state, const Batch& batch, std::vector<at::Tensor> parameters,
            const std::function<void()>& passes);

  /// Runs them on the state's batch. Only the network's buffers show it, until `publish`.
  void replay(const State& state);
  /// Leaves the state and the gradients as the passes would. The next replay overwrites them.
  void publish(State& state) const;

  enum class Verdict : uint8_t { same, different, not_finite };
  /// Compares the last replay with the state and the gradients. Waits for the device.
  Verdict compare(const State& state) const;

 private:
  /// What the passes leave behind.
  struct Results {
    Batch batch;
    Outputs outputs;
    NamedTensors loss_terms;
    std::vector<at::Tensor> gradients;
  };

  Results read(const State& state) const;
  void write(const Results& results, State& state) const;

  std::vector<at::Tensor> parameters_;
  /// The tensors of the batch that the graph reads.
  std::vector<at::Tensor> inputs_;
  Results results_;
  std::unique_ptr<Graph> graph_;
};

}  // namespace composer::detail
