#pragma once

#include <vector>

#include <composer/core/process_group.h>
#include <composer/distributed/detail/buckets.h>

namespace composer::detail {

/// Gives every rank the buffers of rank 0, such as BatchNorm's running statistics. All ranks then
/// evaluate the same model, and one copy is enough to resume from.
class BufferBroadcast {
 public:
  BufferBroadcast(std::vector<at::Tensor> buffers, ProcessGroup& group);

  void start();
  void finish();

 private:
  ProcessGroup& group_;
  std::vector<Bucket> buckets_;
  /// These two are in the same order.
  std::vector<at::Tensor> buffers_;
  std::vector<at::Tensor> copies_;
  std::vector<Pending> sent_;
};

/// Replaces a tensor of any layout with rank 0's.
void copy_from_first_rank(const at::Tensor& tensor, ProcessGroup& group);

}  // namespace composer::detail
