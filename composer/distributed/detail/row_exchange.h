#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <composer/core/process_group.h>

namespace composer::detail {

/// Moves rows between whole tensors and their shards, through one buffer of a fixed size. So it
/// allocates nothing, and even a rank that has run out of memory can take part.
class RowExchange {
 public:
  /// Both are dense in one layout, with the rows outermost.
  struct Rows {
    /// Undefined on a rank that only helps.
    at::Tensor whole;
    at::Tensor own;
    /// Of the whole.
    int64_t count = 0;
  };

  /// `bytes` is the most that one call will move; less is taken if that is much.
  RowExchange(ProcessGroup& group, int64_t bytes, at::Device device);

  /// Fills each whole from all ranks' shards.
  void gather(std::span<const Rows> tensors);
  /// Adds the sum of all ranks' wholes to each shard. The wholes may go at once; the shards are
  /// complete after `settle`.
  void reduce(std::span<const Rows> tensors);
  void settle();

 private:
  /// A stretch of every rank's shard of one tensor, and its place in each row of the buffer.
  struct Piece {
    const Rows* tensor;
    int64_t start;
    int64_t length;
    int64_t column;
  };
  using Window = std::function<void(const at::Tensor& buffer, std::span<const Piece> pieces)>;
  using Pair = std::function<void(const at::Tensor& in_whole, const at::Tensor& in_buffer)>;

  void for_each_window(std::span<const Rows> tensors, const Window& exchange) const;
  void pair_whole(const Piece& piece, const at::Tensor& buffer, const Pair& visit) const;
  std::pair<at::Tensor, at::Tensor> pair_own(const Piece& piece, const at::Tensor& buffer) const;

  ProcessGroup& group_;
  at::Tensor buffer_;
  Pending reduction_;
  /// Parts of shards, each with what is to be added to it once `reduction_` is done.
  std::vector<std::pair<at::Tensor, at::Tensor>> additions_;
};

}  // namespace composer::detail
