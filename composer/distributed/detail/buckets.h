// Small tensors travel together, since a collective costs much the same for any small size.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

namespace composer::detail {

/// What one collective carries, unless a single tensor is larger.
inline int64_t bucket_bytes(at::Device device) { return int64_t{device.is_cpu() ? 4 : 32} << 20; }

/// The memory of a dense tensor, as a vector.
inline at::Tensor flat(const at::Tensor& dense) { return dense.as_strided({dense.numel()}, {1}); }

/// Tensors that share one block of memory.
struct Bucket {
  struct Member {
    /// Of its model, in the list that `make_buckets` was given.
    size_t index = 0;
    at::Tensor tensor;
  };
  at::Tensor memory;
  std::vector<Member> members;
};

struct BucketRequest {
  size_t index = 0;
  /// Gives the member its shape, type and layout.
  at::Tensor like;
  /// What counts towards `bucket_bytes`. It must be the same on all ranks.
  int64_t bytes = 0;
};

/// Zeroed buckets of one type each, which depend on nothing but the requests and their order.
std::vector<Bucket> make_buckets(std::span<const BucketRequest> requests);

}  // namespace composer::detail
