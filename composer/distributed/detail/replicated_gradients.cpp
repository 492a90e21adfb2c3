#include <composer/distributed/detail/replicated_gradients.h>

#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer::detail {

ReplicatedGradients::ReplicatedGradients(std::vector<at::Tensor> parameters, ProcessGroup& group,
                                         int copies)
    : group_(group),
      copies_(copies),
      watch_(std::move(parameters), [this](size_t index) { receive(index); }) {}

void ReplicatedGradients::start_batch() {
  if (watch_.start()) lay_out();
  overlapping_ = false;
  sent_.clear();
  missing_.clear();
  for (const Bucket& bucket : buckets_) missing_.push_back(bucket.members.size());
}

void ReplicatedGradients::lay_out() {
  buckets_.clear();
  seats_.assign(watch_.parameters().size(), {});
  std::vector<BucketRequest> requests;
  for (const size_t index : watch_.trained()) {
    const at::Tensor like = watch_.parameters()[index].detach();
    requests.push_back({index, like, static_cast<int64_t>(like.nbytes())});
  }
  buckets_ = make_buckets(requests, group_);
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    for (const auto& [index, gradient] : buckets_[bucket].members)
      seats_[index] = {bucket, gradient};
  }
}

void ReplicatedGradients::receive(size_t index) {
  if (index >= seats_.size() || !seats_[index].gradient.defined()) {
    throw Error("a parameter was unfrozen in the middle of a batch; do that by batch_start");
  }
  const auto& [bucket, seat] = seats_[index];
  if (bucket < sent_.size()) {
    throw Error("a gradient changed after it was sent; run one backward pass for each microbatch");
  }
  // From here on, autograd adds the batch's further gradients straight into the bucket.
  if (at::Tensor& gradient = watch_.parameters()[index].mutable_grad(); !gradient.is_same(seat)) {
    const at::NoGradGuard no_grad;
    gradient = gradient.is_sparse() ? seat.zero_().add_(gradient) : seat.copy_(gradient);
  }
  if (!overlapping_) return;
  --missing_[bucket];
  // Always in the same order, or the ranks would add up different buckets.
  while (sent_.size() < buckets_.size() && missing_[sent_.size()] == 0) send_next();
}

void ReplicatedGradients::send_next() {
  const Bucket& bucket = buckets_[sent_.size()];
  for (const auto& [index, gradient] : bucket.members) {
    if (watch_.used()[index] == 0) gradient.zero_();
  }
  sent_.push_back(group_.all_reduce(bucket.memory, Reduction::sum));
}

void ReplicatedGradients::send_rest() {
  watch_.stop();
  while (sent_.size() < buckets_.size()) send_next();
}

void ReplicatedGradients::finish(std::span<const int64_t> used_anywhere) {
  for (Pending& sum : sent_) sum.wait();
  if (copies_ > 1) {
    for (const Bucket& bucket : buckets_) bucket.memory.div_(copies_);
  }
  for (const size_t index : watch_.trained()) {
    watch_.parameters()[index].mutable_grad() =
        used_anywhere[index] != 0 ? seats_[index].gradient : at::Tensor();
  }
}

}  // namespace composer::detail
