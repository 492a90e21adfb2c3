#include <composer/data/detail/prefetcher.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include <c10/core/StreamGuard.h>
#include <pthread.h>

#include <composer/base/error.h>
#include <composer/kernels/background_thread.h>
#include <composer/kernels/span.h>

namespace composer::detail {
namespace {

// Large batches get a shallower queue, of at least one.
constexpr int64_t most_queued_bytes = int64_t{512} << 20;

int64_t bytes_of(const Batch& batch) {
  int64_t bytes = 1;
  for (const auto& field : batch.fields()) {
    // `nbytes` throws for a sparse tensor, and nothing on a loader thread would catch that.
    const at::Tensor& data = data_of(field.value);
    if (data.defined() && data.layout() == at::kStrided) bytes += data.nbytes();
  }
  return bytes;
}

}  // namespace

struct Prefetcher::Queue {
  struct Result {
    Batch batch;
    std::exception_ptr error;
  };

  std::function<Batch(int64_t)> make;
  Options options;

  std::mutex mutex;
  std::condition_variable has_room;
  std::condition_variable has_result;
  std::map<int64_t, Result> results;
  int64_t started = 0;
  int64_t taken = 0;
  /// One, until the size of a batch is known.
  int64_t depth = 1;
  bool closed = false;

  void close() {
    const std::scoped_lock lock(mutex);
    closed = true;
    has_room.notify_all();
  }

  void work() {
    run_in_background();
    ::pthread_setname_np(::pthread_self(), "loader");

    std::unique_lock lock(mutex);
    while (true) {
      has_room.wait(lock, [&] { return closed || started < taken + depth; });
      if (closed || started == options.count) return;
      const int64_t number = started++;
      lock.unlock();
      Result result = try_make(number);
      lock.lock();
      depth = std::clamp<int64_t>(most_queued_bytes / bytes_of(result.batch), 1, options.depth);
      results.emplace(number, std::move(result));
      has_result.notify_one();
    }
  }

  Result try_make(int64_t number) const {
    try {
      const c10::OptionalStreamGuard guard(options.stream);
      return {.batch = make(number)};
    } catch (...) {
      return {.error = std::current_exception()};
    }
  }
};

Prefetcher::Prefetcher(std::function<Batch(int64_t)> make, const Options& options)
    : queue_(std::make_shared<Queue>()) {
  queue_->make = std::move(make);
  queue_->options = options;
  threads_.reserve(options.threads);
  try {
    for (int i = 0; i < options.threads; ++i) {
      threads_.emplace_back([queue = queue_] { queue->work(); });
    }
  } catch (const std::system_error& error) {
    // Those that have started are joined next, and would wait for room for ever.
    queue_->close();
    throw Error("cannot start {} loader threads: {}; lower dataloader.num_workers", options.threads,
                error.what());
  }
}

Prefetcher::~Prefetcher() { queue_->close(); }

Batch Prefetcher::next() {
  const Span span("loader", "wait");
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  const auto ready = [&] { return queue.results.contains(queue.taken); };
  const std::chrono::duration<double> timeout(queue.options.timeout_seconds);
  if (timeout.count() == 0) {
    queue.has_result.wait(lock, ready);
  } else if (!queue.has_result.wait_for(lock, timeout, ready)) {
    for (auto& thread : threads_) thread.detach();
    threads_.clear();
    throw DataError("no batch arrived within {} s; check the dataset, or raise dataloader.timeout",
                    timeout.count());
  }
  Queue::Result result = std::move(queue.results.extract(queue.taken++).mapped());
  lock.unlock();
  queue.has_room.notify_all();
  if (result.error) std::rethrow_exception(result.error);
  return std::move(result.batch);
}

}  // namespace composer::detail
