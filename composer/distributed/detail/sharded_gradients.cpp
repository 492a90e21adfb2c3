#include <composer/distributed/detail/sharded_gradients.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

std::vector<at::Tensor> tensors_of(const ShardedParameters& parameters) {
  std::vector<at::Tensor> tensors(parameters.size());
  std::ranges::transform(parameters, tensors.begin(), &ShardedParameter::parameter);
  return tensors;
}

}  // namespace

int64_t whole_bytes(const ShardedParameters& parameters) {
  int64_t bytes = 0;
  for (const auto& parameter : parameters) bytes += parameter->whole_bytes();
  return bytes;
}

ShardedGradients::ShardedGradients(ShardedParameters parameters, Lockstep& lockstep,
                                   Options options)
    : parameters_(std::move(parameters)),
      lockstep_(lockstep),
      options_(std::move(options)),
      watch_(tensors_of(parameters_), [this](size_t index) { receive(index); }),
      exchange_(options_.shard_group, whole_bytes(parameters_), options_.device) {
  // Sums can be taken in any number of parts, so a rank that only helps adds zeros.
  lockstep_.offer(Errand::reduce_gradients,
                  [this](int64_t bucket) { exchange_.reduce(rows_of(bucket)); });
}

ShardedGradients::~ShardedGradients() { lockstep_.offer(Errand::reduce_gradients, nullptr); }

void ShardedGradients::start_batch() {
  if (watch_.start()) lay_out();
  for (const Bucket& bucket : buckets_) bucket.memory.zero_();
}

void ShardedGradients::lay_out() {
  buckets_.clear();
  std::vector<BucketRequest> requests;
  for (const size_t index : watch_.trained()) {
    requests.push_back({index, parameters_[index]->own(), parameters_[index]->whole_bytes()});
  }
  buckets_ = make_buckets(requests, options_.shard_group);
  bucket_of_.assign(parameters_.size(), buckets_.size());
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    for (const Bucket::Member& member : buckets_[bucket].members) bucket_of_[member.index] = bucket;
  }
}

void ShardedGradients::start_pass(bool last) {
  reducing_ = last || options_.every_pass;
  missing_.clear();
  for (const Bucket& bucket : buckets_) missing_.push_back(bucket.members.size());
}

void ShardedGradients::receive(size_t index) {
  if (buckets_.empty() || bucket_of_[index] == buckets_.size()) {
    throw Error("a parameter was unfrozen in the middle of a batch; do that by batch_start");
  }
  options_.on_arrival(index);
  const size_t bucket = bucket_of_[index];
  if (reducing_ && --missing_[bucket] == 0) request(bucket);
}

void ShardedGradients::finish_pass() {
  const auto is_held = [&](const Bucket::Member& member) {
    return parameters_[member.index]->parameter().grad().defined();
  };
  for (size_t bucket = 0; reducing_ && bucket < buckets_.size(); ++bucket) {
    if (std::ranges::any_of(buckets_[bucket].members, is_held)) request(bucket);
  }
}

void ShardedGradients::request(size_t bucket) {
  std::vector<RowExchange::Rows> rows = rows_of(bucket);
  for (size_t i = 0; i < rows.size(); ++i) {
    const ShardedParameter& parameter = *parameters_[buckets_[bucket].members[i].index];
    rows[i].whole = parameter.whole_gradient();
    parameter.parameter().mutable_grad().reset();
  }
  const auto subject = static_cast<int64_t>(bucket);
  // Buckets are numbered from the last layer.
  lockstep_.run(Errand::reduce_gradients, subject, Place::backward(-subject),
                [&] { exchange_.reduce(rows); });
}

std::vector<RowExchange::Rows> ShardedGradients::rows_of(size_t bucket) const {
  std::vector<RowExchange::Rows> rows;
  rows.reserve(buckets_[bucket].members.size());
  for (const auto& [index, gradient] : buckets_[bucket].members) {
    rows.push_back({.own = gradient, .count = parameters_[index]->shard().rows.total});
  }
  return rows;
}

void ShardedGradients::finish(std::span<const int64_t> used_anywhere) {
  watch_.stop();
  exchange_.settle();
  std::vector<Pending> sums;
  for (const Bucket& bucket : buckets_) {
    if (bucket.memory.numel() > 0) {
      sums.push_back(options_.replica_group.all_reduce(bucket.memory, Reduction::sum));
    }
    for (const auto& [index, gradient] : bucket.members) {
      const ShardedParameter& parameter = *parameters_[index];
      parameter.follow();
      parameter.part().mutable_grad() = used_anywhere[index] != 0 ? gradient : at::Tensor();
    }
  }
  for (Pending& sum : sums) sum.wait();
}

}  // namespace composer::detail
