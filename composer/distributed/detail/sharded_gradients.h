#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <composer/distributed/detail/buckets.h>
#include <composer/distributed/detail/gradient_watch.h>
#include <composer/distributed/detail/lockstep.h>
#include <composer/distributed/detail/row_exchange.h>
#include <composer/distributed/detail/sharded_parameter.h>

namespace composer::detail {

using ShardedParameters = std::vector<std::shared_ptr<ShardedParameter>>;

/// Turns whole gradients into sums of each rank's rows, and frees them.
class ShardedGradients {
 public:
  struct Options {
    /// The ranks that hold one copy between them, and those that hold the same rows as this one.
    ProcessGroup& shard_group;
    ProcessGroup& replica_group;
    at::Device device;
    /// Reduces in every backward pass, and not only in a batch's last.
    bool every_pass = false;
    /// Told of each parameter whose backward pass is over.
    std::function<void(size_t index)> on_arrival;
  };

  ShardedGradients(ShardedParameters parameters, Lockstep& lockstep, Options options);
  ~ShardedGradients();
  ShardedGradients(const ShardedGradients&) = delete;
  ShardedGradients& operator=(const ShardedGradients&) = delete;

  void start_batch();
  void start_pass(bool last);
  /// Reduces what the pass has left, in buckets that it did not fill.
  void finish_pass();

  const std::vector<int64_t>& used() const { return watch_.used(); }
  /// Once the ranks have met: gives each part its gradient, unless no rank has used it.
  void finish(std::span<const int64_t> used_anywhere);

 private:
  void lay_out();
  void receive(size_t index);
  void request(size_t bucket);
  std::vector<RowExchange::Rows> rows_of(size_t bucket) const;

  ShardedParameters parameters_;
  Lockstep& lockstep_;
  Options options_;
  GradientWatch watch_;
  RowExchange exchange_;
  /// Of shards.
  std::vector<Bucket> buckets_;
  std::vector<size_t> bucket_of_;
  /// By bucket, the gradients that this pass has yet to deliver.
  std::vector<size_t> missing_;
  bool reducing_ = false;
};

int64_t whole_bytes(const ShardedParameters& parameters);

}  // namespace composer::detail
