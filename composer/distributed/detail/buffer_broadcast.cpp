#include <composer/distributed/detail/buffer_broadcast.h>

#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

Pending broadcast_bytes(const at::Tensor& dense, ProcessGroup& group) {
  return dense.numel() == 0 ? Pending() : group.broadcast(flat(dense).view(at::kByte), 0);
}

}  // namespace

BufferBroadcast::BufferBroadcast(std::vector<at::Tensor> buffers, ProcessGroup& group)
    : group_(group), buffers_(std::move(buffers)), copies_(buffers_.size()) {
  std::vector<BucketRequest> requests(buffers_.size());
  for (size_t i = 0; i < buffers_.size(); ++i) {
    requests[i] = {i, buffers_[i].detach(), static_cast<int64_t>(buffers_[i].nbytes())};
  }
  buckets_ = make_buckets(requests, group);
  for (const Bucket& bucket : buckets_) {
    for (const auto& [index, copy] : bucket.members) copies_[index] = copy;
  }
}

void BufferBroadcast::start() {
  const at::NoGradGuard no_grad;
  if (group_.rank() == 0 && !buffers_.empty()) at::_foreach_copy_(copies_, buffers_);
  sent_.clear();
  for (const Bucket& bucket : buckets_) sent_.push_back(broadcast_bytes(bucket.memory, group_));
}

void BufferBroadcast::finish() {
  const at::NoGradGuard no_grad;
  for (Pending& broadcast : sent_) broadcast.wait();
  if (group_.rank() != 0 && !buffers_.empty()) at::_foreach_copy_(buffers_, copies_);
}

void copy_from_first_rank(const at::Tensor& tensor, ProcessGroup& group) {
  const at::Tensor own = tensor.detach();
  const at::Tensor dense = own.is_non_overlapping_and_dense() ? own : own.contiguous();
  broadcast_bytes(dense, group).wait();
  if (!dense.is_same(own) && !dense.equal(own)) own.copy_(dense);
}

}  // namespace composer::detail
