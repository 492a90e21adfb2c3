#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <composer/core/process_group.h>
#include <composer/distributed/detail/buckets.h>
#include <composer/distributed/detail/gradient_watch.h>

namespace composer::detail {

/// Sums the gradients of parameters that every rank trains whole, once a batch.
///
/// c10d's Reducer does not serve: it cannot leave a backward pass that has run out of memory, it
/// averages where we weight, and it reorders its buckets after the first step.
class ReplicatedGradients {
 public:
  /// Each sample's gradient is computed by `copies` of the ranks, and counts once.
  ReplicatedGradients(std::vector<at::Tensor> parameters, ProcessGroup& group, int copies = 1);

  void start_batch();
  /// The coming backward pass is the batch's last, so each bucket may leave once it is full.
  void overlap() { overlapping_ = true; }
  /// Sends the buckets that have not left.
  void send_rest();

  const std::vector<int64_t>& used() const { return watch_.used(); }
  /// Waits for the sums. A parameter that no rank has used is left without a gradient.
  void finish(std::span<const int64_t> used_anywhere);

 private:
  struct Seat {
    size_t bucket = 0;
    at::Tensor gradient;
  };

  void lay_out();
  void receive(size_t index);
  void send_next();

  ProcessGroup& group_;
  int copies_;
  GradientWatch watch_;
  std::vector<Bucket> buckets_;
  /// By parameter.
  std::vector<Seat> seats_;
  /// By bucket, the gradients that the last pass has yet to deliver.
  std::vector<size_t> missing_;
  std::vector<Pending> sent_;
  bool overlapping_ = false;
};

}  // namespace composer::detail
