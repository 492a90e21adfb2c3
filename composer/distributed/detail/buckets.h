// Small tensors travel together, since a collective costs much the same for any small size.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <composer/core/process_group.h>

namespace composer::detail {

/// What one collective carries, unless a single tensor is larger. A ring cuts it into one message
/// for each rank, and those must stay large enough to be worth their latency.
inline int64_t bucket_bytes(int ranks) { return std::clamp<int64_t>(ranks / 2, 4, 256) << 20; }
inline int64_t bucket_bytes(const ProcessGroup& group) { return bucket_bytes(group.size()); }

/// The memory of a dense tensor, as a vector.
inline at::Tensor flat(const at::Tensor& dense) { return dense.as_strided({dense.numel()}, {1}); }

/// Tensors that share one block of memory.
struct Bucket {
  struct Member {
    /// Its request's.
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
std::vector<Bucket> make_buckets(std::span<const BucketRequest> requests,
                                 const ProcessGroup& group);

}  // namespace composer::detail
