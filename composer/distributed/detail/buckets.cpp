#include <composer/distributed/detail/buckets.h>

#include <map>

#include <ATen/ATen.h>

#include <composer/base/detail/divide_up.h>

namespace composer::detail {
namespace {

using Requests = std::vector<const BucketRequest*>;

// Each member starts a cache line, as a tensor of its own would.
int64_t padded_size(const at::Tensor& tensor) {
  const auto line = static_cast<int64_t>(64 / tensor.itemsize());
  return divide_up(tensor.numel(), line) * line;
}

Bucket make_bucket(const Requests& requests) {
  int64_t size = 0;
  for (const BucketRequest* request : requests) size += padded_size(request->like);
  Bucket bucket{at::zeros({size}, requests.front()->like.options())};
  bucket.members.reserve(requests.size());
  int64_t offset = 0;
  for (const BucketRequest* request : requests) {
    const at::Tensor& like = request->like;
    const at::Tensor memory = bucket.memory.narrow(0, offset, like.numel());
    bucket.members.push_back({request->index, like.is_non_overlapping_and_dense()
                                                  ? memory.as_strided(like.sizes(), like.strides())
                                                  : memory.view(like.sizes())});
    offset += padded_size(like);
  }
  return bucket;
}

}  // namespace

std::vector<Bucket> make_buckets(std::span<const BucketRequest> requests,
                                 const ProcessGroup& group) {
  struct Open {
    size_t plan = 0;
    int64_t bytes = 0;
  };
  std::vector<Requests> plans;
  std::map<at::ScalarType, Open> open;
  for (const BucketRequest& request : requests) {
    const auto [entry, is_new] = open.try_emplace(request.like.scalar_type());
    Open& bucket = entry->second;
    if (is_new || bucket.bytes + request.bytes > bucket_bytes(group)) {
      bucket = {plans.size()};
      plans.emplace_back();
    }
    plans[bucket.plan].push_back(&request);
    bucket.bytes += request.bytes;
  }

  std::vector<Bucket> buckets;
  buckets.reserve(plans.size());
  for (const Requests& plan : plans) buckets.push_back(make_bucket(plan));
  return buckets;
}

}  // namespace composer::detail
