#include <composer/data/detail/loader.h>

#include <algorithm>
#include <limits>
#include <utility>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/data/detail/epoch_order.h>
#include <composer/data/detail/loader_threads.h>
#include <composer/data/detail/prefetcher.h>
#include <composer/kernels/detail/streams.h>
#include <composer/kernels/span.h>

namespace composer::detail {
namespace {

constexpr int64_t endless = std::numeric_limits<int64_t>::max();

/// A rank that has no share reads the batch's first sample, so that plugins always have a batch.
Share rows_to_read(const Share& share) {
  return share.size() > 0 ? share : Share{0, 1, share.total};
}

/// One epoch's batches from a cursor on, as a pure function that any thread may call.
struct EpochReader {
  std::shared_ptr<const Dataset> dataset;
  int64_t size;
  int64_t batch_size;
  int64_t first_position;
  std::shared_ptr<const EpochOrder> order;
  RandomKey key;
  bool pin;
  int rank;
  int ranks;

  Batch operator()(int64_t number) const {
    const Span span("loader", "make_batch");
    const int64_t position = first_position + (number * batch_size);
    const Share rows = rows_to_read(share_of(std::min(batch_size, size - position), rank, ranks));
    Batch batch = order->read(*dataset, position + rows.begin, rows.size(), key);
    if (size != endless && batch.samples() != rows.size()) {
      throw DataError(
          "the dataset was asked for {} samples and returned {}; give one row for each index",
          rows.size(), batch.samples());
    }
    return pin ? batch.pinned() : std::move(batch);
  }
};

int64_t batches_in(int64_t samples, int64_t batch_size, bool drop_last) {
  return drop_last ? samples / batch_size : divide_up(samples, batch_size);
}

/// A GPU makes a batch of its own data in a few launches, which cost less than handing it over
/// from a thread. Only a batch shows where the data is.
bool may_lie_on_gpu(const Dataset& dataset, const LoaderOptions& options) {
  return dataset.in_memory() && !options.device.is_cpu() && options.hparams.timeout == 0;
}

bool is_on_cpu(const Batch::Field& field) { return data_of(field.value).is_cpu(); }

/// Of the batches in [first, end). Null if there are none, or no threads.
std::unique_ptr<Prefetcher> prefetch(const std::function<Batch(int64_t)>& make, int64_t first,
                                     int64_t end, int threads, const LoaderOptions& loader) {
  if (threads == 0 || first >= end) return nullptr;
  Prefetcher::Options options{.threads = threads,
                              .depth = int64_t{threads} * loader.hparams.prefetch_factor,
                              .count = end - first,
                              .timeout_seconds = loader.hparams.timeout};
  if (!loader.device.is_cpu()) options.stream = current_stream(loader.device);
  return std::make_unique<Prefetcher>(
      [make, first](int64_t number) { return make(first + number); }, options);
}

}  // namespace

Loader::Loader(std::shared_ptr<const Dataset> dataset, const LoaderOptions& options)
    : dataset_(std::move(dataset)),
      options_(options),
      size_(dataset_->size()),
      sampling_(options.sampling.value_or(dataset_->sampling())),
      threads_(loader_threads(options.hparams, *dataset_, options.device)) {
  if (options.batch_size < 1) {
    throw ConfigError("the batch size is {}; it must be at least 1", options.batch_size);
  }
  if (size_ == 0) throw ConfigError("the '{}' data has no samples", options.label);
  if (size_) batches_per_epoch_ = batches_in(*size_, options.batch_size, sampling_.drop_last);
  if (batches_per_epoch_ == 0) {
    throw ConfigError(
        "the '{}' data's {} samples do not fill one batch of {}; lower its batch size, or set its "
        "drop_last to false",
        options.label, *size_, options.batch_size);
  }
  if (options.subset_num_batches >= 0) {
    batches_per_epoch_ = std::min(batches_per_epoch_.value_or(endless), options.subset_num_batches);
  }
}

Loader::~Loader() = default;

int64_t Loader::dropped_samples() const {
  const bool whole = size_ && batches_per_epoch_ == *size_ / options_.batch_size;
  return whole && sampling_.drop_last ? *size_ % options_.batch_size : 0;
}

void Loader::seek(const Cursor& cursor) {
  prefetcher_.reset();
  peeked_.reset();
  cursor_ = cursor;
  fetched_ = 0;
  available_ = batches_per_epoch_.value_or(endless) - cursor.batches;
  if (size_) {
    available_ = std::min(
        available_, batches_in(*size_ - cursor.samples, options_.batch_size, sampling_.drop_last));
  }

  const RandomKey key = options_.key.with(cursor.epoch);
  make_batch_ = EpochReader{
      .dataset = dataset_,
      .size = size_.value_or(endless),
      .batch_size = options_.batch_size,
      .first_position = cursor.samples,
      .order = std::make_shared<EpochOrder>(
          size_.value_or(endless),
          size_ && sampling_.shuffle ? dataset_->shuffled_order(key.with("order")) : nullptr),
      .key = key.with("samples"),
      .pin = options_.hparams.pin_memory && !options_.device.is_cpu(),
      // Every rank reads all of a stream, and so sees it end at the same batch.
      .rank = size_ ? options_.rank : 0,
      .ranks = size_ ? options_.ranks : 1};
  if (!may_lie_on_gpu(*dataset_, options_)) {
    prefetcher_ = prefetch(make_batch_, 0, available_, threads_, options_);
  }
}

Batch Loader::fetch() {
  Batch batch = prefetcher_ ? prefetcher_->next() : make_batch_(fetched_);
  ++fetched_;
  if (!size_ && batch.samples() < options_.batch_size) available_ = fetched_;
  if (fetched_ == available_) prefetcher_.reset();
  if (fetched_ == 1 && may_lie_on_gpu(*dataset_, options_) &&
      std::ranges::any_of(batch.fields(), is_on_cpu)) {
    prefetcher_ = prefetch(make_batch_, fetched_, available_, threads_, options_);
  }
  return batch;
}

bool Loader::exhausted() {
  if (peeked_) return false;
  if (fetched_ >= available_) return true;
  if (size_) return false;
  Batch batch = fetch();
  if (batch.samples() < (sampling_.drop_last ? options_.batch_size : 1)) return true;
  peeked_ = std::move(batch);
  return false;
}

Batch Loader::next() {
  if (exhausted()) throw DataError("the epoch has no more batches");
  Batch batch = peeked_ ? *std::exchange(peeked_, std::nullopt) : fetch();
  const int64_t samples =
      size_ ? std::min(options_.batch_size, *size_ - cursor_.samples) : batch.samples();
  share_ = share_of(samples, options_.rank, options_.ranks);
  ++cursor_.batches;
  cursor_.samples += samples;
  if (size_ || options_.ranks == 1) return batch;
  const Share rows = rows_to_read(share_);
  return batch.slice(rows.begin, rows.end);
}

}  // namespace composer::detail
