#pragma once

#include <cstdint>
#include <span>

#include <composer/core/process_group.h>

namespace composer::detail {

/// How a group's GPU tensors travel. These are a ProcessGroup's collectives, for arguments that
/// have been checked. After a wait, the current stream may use the result.
class GpuLink {
 public:
  virtual ~GpuLink() = default;

  virtual Pending all_reduce(const at::Tensor& tensor, Reduction reduction) = 0;
  virtual Pending broadcast(const at::Tensor& tensor, int root) = 0;
  virtual Pending all_gather(const at::Tensor& rows) = 0;
  virtual Pending reduce_scatter(const at::Tensor& rows) = 0;
  /// Both tensors are vectors of bytes.
  virtual Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_bytes,
                             const at::Tensor& sent, std::span<const int64_t> sent_bytes) = 0;
};

/// The memory of a contiguous tensor. As bytes, tensors of every type can travel.
inline at::Tensor as_bytes(const at::Tensor& tensor) {
  return tensor.detach().as_strided({tensor.numel()}, {1}).view(at::kByte);
}

}  // namespace composer::detail
