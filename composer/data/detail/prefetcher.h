#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <c10/core/Stream.h>

#include <composer/core/batch.h>

namespace composer::detail {

/// Makes batches 0, 1, ... ahead of time on threads, and hands them over in order.
class Prefetcher {
 public:
  struct Options {
    int threads = 1;
    /// The most batches that are ready or being made.
    int64_t depth = 2;
    int64_t count = 0;
    /// 0 waits for ever.
    double timeout_seconds = 0;
    /// The threads' current stream, and so their device: pinning then opens no other GPU, and what
    /// they compute on this one is in order with the steps.
    std::optional<c10::Stream> stream;
  };

  Prefetcher(std::function<Batch(int64_t number)> make, const Options& options);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  /// Throws what making that batch threw.
  Batch next();

 private:
  struct Queue;

  // Shared, so that a thread that is stuck in a dataset can be left behind.
  std::shared_ptr<Queue> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace composer::detail
