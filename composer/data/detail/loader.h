#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/base/share.h>
#include <composer/core/batch.h>
#include <composer/core/dataset.h>
#include <composer/data/loader_hparams.h>

namespace composer::detail {

class Prefetcher;

struct LoaderOptions {
  /// Names the data in errors.
  std::string label = "train";
  int64_t batch_size = 1;
  /// Ends each epoch after this many batches, unless it is -1.
  int64_t subset_num_batches = -1;
  /// In place of the dataset's own.
  std::optional<Sampling> sampling;
  RandomKey key{0};
  /// Where the batches are going.
  at::Device device = at::kCPU;
  /// Each batch is divided among this many loaders, of which this one is `rank`.
  int rank = 0;
  int ranks = 1;
  LoaderHparams hparams;
};

/// A place in the data. With the loader's key, it decides every batch that follows.
struct Cursor {
  int64_t epoch = 0;
  /// Consumed in that epoch.
  int64_t batches = 0;
  int64_t samples = 0;
};

/// Reads a dataset in batches, an epoch at a time.
class COMPOSER_API Loader {
 public:
  /// Throws ConfigError if the dataset cannot fill one batch.
  Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options);
  ~Loader();

  /// Unknown for a stream without a subset.
  std::optional<int64_t> batches_per_epoch() const { return batches_per_epoch_; }
  /// The samples that `drop_last` leaves out of each whole epoch.
  int64_t dropped_samples() const;

  /// Starts reading there. Nothing before it is loaded.
  void seek(const Cursor& cursor);
  /// Whether the epoch has no more batches. A stream is read one batch ahead to find out.
  bool exhausted();
  /// This rank's share of the next batch, or a stand-in of one sample if that share is empty. The
  /// epoch must not be exhausted.
  Batch next();
  /// Of the last batch that `next` returned.
  const Share& share() const { return share_; }
  /// After the last batch that `next` returned.
  const Cursor& cursor() const { return cursor_; }

 private:
  Batch fetch();

  std::shared_ptr<const Dataset> dataset_;
  LoaderOptions options_;
  std::optional<int64_t> size_;
  Sampling sampling_;
  int threads_;
  std::optional<int64_t> batches_per_epoch_;

  Cursor cursor_;
  Share share_;
  std::function<Batch(int64_t number)> make_batch_;
  std::unique_ptr<Prefetcher> prefetcher_;
  /// Counted from the last `seek`.
  int64_t fetched_ = 0;
  int64_t available_ = 0;
  std::optional<Batch> peeked_;
};

}  // namespace composer::detail
