#include <composer/datasets/detail/text/synthetic_text.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include <c10/core/InferenceMode.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/machine.h>
#include <composer/data/detail/epoch_order.h>
#include <composer/datasets/detail/pool_device.h>
#include <composer/datasets/detail/rows.h>
#include <composer/hparams/schema.h>
#include <composer/tokenizers/load.h>

namespace composer::detail {
namespace {

/// For a model that does not tell its own.
constexpr int64_t usual_vocab_size = 256;
/// Of all fields, and of the rows that they are made from.
constexpr double most_bytes_per_token = 96;

/// One that needs no network is used, since a model may take its vocabulary from it.
std::shared_ptr<const Tokenizer> tokenizer_at_hand(const std::optional<std::string>& name) {
  std::error_code ignored;
  if (!name || (*name != "bytes" && !std::filesystem::exists(expand_home(*name), ignored))) {
    return nullptr;
  }
  return load_tokenizer(*name);
}

}  // namespace

IdRows RandomText::ids(int64_t length) const {
  IdRows all(rows, Ids(length));
  for (int64_t row = 0; row < rows; ++row) {
    RandomStream random(key.with(row));
    for (int64_t& id : all[row]) id = random.below(vocab_size);
  }
  return all;
}

int64_t SyntheticText::usual_size(const TextFiles& files, const Holdout& holdout) {
  if (holdout.use_holdout) return holdout.holdout;
  return files.split == "train" ? 100'000 : 1'000;
}

void SyntheticText::check_format(Schema& s, const SyntheticHparams& hparams) {
  const PoolFormat format = hparams.synthetic_memory_format;
  s.check(!hparams.use_synthetic || format == PoolFormat::contiguous_format ||
              format == PoolFormat::preserve_format,
          "synthetic_memory_format", "is for images; remove it");
}

SyntheticText::SyntheticText(Samples samples, const SyntheticHparams& hparams,
                             const TextFiles& files, Sampling sampling,
                             const DatasetContext& context)
    : Dataset(sampling),
      samples_(std::move(samples)),
      device_(device_of(hparams.synthetic_device)),
      text_{.rows = std::min(hparams.synthetic_num_unique_samples, samples_.size),
            .vocab_size = usual_vocab_size,
            .key = RandomKey(context.seed).with("synthetic text").with(context.split)} {
  samples_.shape.tokenizer = tokenizer_at_hand(files.tokenizer_name);
  if (samples_.shape.tokenizer) text_.vocab_size = samples_.shape.tokenizer->vocab_size();
  const int64_t length = *samples_.shape.sequence_length;
  const double bytes = most_bytes_per_token * text_.rows * length;
  if (const auto room = static_cast<double>(available_memory()); bytes > room) {
    throw OutOfMemoryError(
        "a synthetic pool of {} rows of {} tokens needs up to {}, but only {} of memory is free; "
        "lower synthetic_num_unique_samples",
        text_.rows, length, format_bytes(bytes), format_bytes(room));
  }
}

void SyntheticText::use_vocabulary(int64_t size) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(text_.vocab_size, size) != size) pool_.reset();
}

Batch SyntheticText::pool() const {
  const std::scoped_lock lock(mutex_);
  const c10::InferenceMode for_training_too(false);
  if (!pool_) pool_ = samples_.make(text_).to(device_);
  return *pool_;
}

int64_t SyntheticText::pool_bytes() const {
  const Batch whole = pool();
  int64_t bytes = 0;
  for (const Batch::Field& field : whole.fields()) bytes += data_of(field.value).nbytes();
  return bytes;
}

Batch SyntheticText::load(std::span<const int64_t> indices, RandomKey /*key*/) const {
  check_indices(indices, samples_.size);
  const Batch whole = pool();
  if (!device_.is_cpu()) return whole.select(rows_on(device_, indices, whole.samples()));
  Ids rows(indices.begin(), indices.end());
  for (int64_t& row : rows) row %= whole.samples();
  Batch batch;
  for (const auto& [name, value] : whole.fields()) {
    batch.set(name, gather_rows(data_of(value), rows));
  }
  return batch;
}

}  // namespace composer::detail
