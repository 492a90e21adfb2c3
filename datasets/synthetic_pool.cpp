#include <composer/datasets/synthetic_pool.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <c10/core/InferenceMode.h>
#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/machine.h>
#include <composer/base/error.h>
#include <composer/data/detail/epoch_order.h>
#include <composer/datasets/detail/gpu_samples.h>
#include <composer/datasets/detail/pool_device.h>
#include <composer/datasets/detail/rows.h>
#include <composer/datasets/detail/synthetic_values.h>

namespace composer {
namespace {

/// More than any device holds, and few enough that no size overflows.
constexpr double max_pool_bytes = 0x1p56;

at::MemoryFormat memory_format_of(PoolFormat format) {
  if (format == PoolFormat::channels_last) return at::MemoryFormat::ChannelsLast;
  if (format == PoolFormat::channels_last_3d) return at::MemoryFormat::ChannelsLast3d;
  return at::MemoryFormat::Contiguous;
}

std::vector<int64_t> prepend(int64_t size, std::vector<int64_t> shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

std::vector<int64_t> target_shape(const SyntheticSamples& samples) {
  if (samples.label_type == SyntheticLabelType::classification_one_hot) {
    return prepend(*samples.num_classes, samples.label_shape);
  }
  const bool is_regression = samples.label_type == SyntheticLabelType::regression;
  return is_regression && samples.label_shape.empty() ? std::vector<int64_t>{1}
                                                      : samples.label_shape;
}

/// In floating point, since a product of the user's sizes may overflow an integer.
double bytes_of(const std::vector<int64_t>& sizes, at::ScalarType type) {
  auto bytes = static_cast<double>(at::elementSize(type));
  for (const int64_t size : sizes) bytes *= static_cast<double>(size);
  return bytes;
}

bool are_consecutive(std::span<const int64_t> rows) {
  return std::ranges::adjacent_find(rows, [](int64_t a, int64_t b) { return b != a + 1; }) ==
         rows.end();
}

}  // namespace

SyntheticPool::SyntheticPool(SyntheticSamples samples, PoolOptions options, Sampling sampling,
                             DatasetContext context)
    : Dataset(sampling), samples_(std::move(samples)), context_(std::move(context)) {
  detail::check_synthetic_inputs(samples_);
  detail::check_synthetic_labels(samples_);
  detail::check_synthetic_format(samples_, options.format);
  if (options.unique_samples < 1) {
    throw ConfigError("the number of unique synthetic samples is {}; it must be at least 1",
                      options.unique_samples);
  }
  allocate(options);
  fill();
}

void SyntheticPool::allocate(const PoolOptions& options) {
  const at::Device device = detail::device_of(options.device);
  const int64_t entries = std::min(options.unique_samples, samples_.size);
  const auto input_sizes = prepend(entries, samples_.data_shape);
  const auto target_sizes = prepend(entries, target_shape(samples_));
  const auto target_type =
      samples_.label_type == SyntheticLabelType::classification_int ? at::kLong : at::kFloat;

  const double bytes = bytes_of(input_sizes, at::kFloat) + bytes_of(target_sizes, target_type);
  const auto no_room = [&](std::string_view reason) {
    return OutOfMemoryError(
        "a synthetic pool of {} samples of shape {} needs {}, but {}; lower "
        "synthetic_num_unique_samples (num_unique_samples_to_create, in the dataset 'synthetic')",
        entries, samples_.data_shape, detail::format_bytes(bytes), reason);
  };
  // The system would grant too much memory, and kill the process once it is filled.
  if (const auto room = static_cast<double>(detail::available_memory());
      device.is_cpu() && bytes > room) {
    throw no_room(fmt::format("only {} of memory is free", detail::format_bytes(room)));
  }
  if (bytes > max_pool_bytes) throw no_room("no device has that much");

  const c10::InferenceMode with_version_counters(false);
  try {
    inputs_ = at::empty(input_sizes, at::device(device).dtype(at::kFloat),
                        memory_format_of(options.format));
    targets_ = at::empty(target_sizes, at::device(device).dtype(target_type));
  } catch (const OutOfMemoryError& error) {
    throw no_room(fmt::format("the allocator refused it ({})", error.what()));
  } catch (const c10::OutOfMemoryError&) {
    throw no_room(fmt::format("the device {} has less than that free", device.str()));
  } catch (const c10::Error&) {
    // LibTorch's own CPU allocator throws no more specific type.
    if (!device.is_cpu()) throw;
    throw no_room("the system refused that much memory");
  }
}

void SyntheticPool::fill() const {
  const c10::InferenceMode with_version_counters(false);
  // The aliases count versions of their own, so a stranger's write during the fill is still seen.
  const int64_t version = inputs_._version() + targets_._version();
  detail::fill_synthetic(samples_, context_, inputs_.variable_data(), targets_.variable_data());
  // Autograd must learn that the views which it has saved have changed.
  inputs_.unsafeGetTensorImpl()->bump_version();
  targets_.unsafeGetTensorImpl()->bump_version();
  intact_version_ = version + 2;
}

bool SyntheticPool::is_intact() const {
  return inputs_._version() + targets_._version() == intact_version_;
}

void SyntheticPool::repair() const {
  const std::unique_lock lock(mutex_);
  if (is_intact()) return;
  fill();
  // Whoever wrote into one batch will write into the next, and a copy costs less than a fill.
  serves_views_ = false;
}

DataShape SyntheticPool::shape() const {
  DataShape shape{.input = samples_.data_shape, .num_classes = samples_.num_classes};
  if (samples_.label_type == SyntheticLabelType::regression) shape.num_targets = targets_.stride(0);
  shape.labels_per_pixel = samples_.label_type == SyntheticLabelType::classification_int &&
                           inputs_.dim() == 4 &&
                           targets_.sizes().slice(1) == inputs_.sizes().slice(2);
  return shape;
}

int64_t SyntheticPool::pool_bytes() const { return inputs_.nbytes() + targets_.nbytes(); }

Batch SyntheticPool::load(std::span<const int64_t> indices, RandomKey) const {
  detail::check_indices(indices, samples_.size);
  std::vector<int64_t> rows(indices.begin(), indices.end());
  const int64_t entries = inputs_.size(0);
  for (int64_t& row : rows) row %= entries;

  std::shared_lock lock(mutex_);
  while (!is_intact()) {
    lock.unlock();
    repair();
    lock.lock();
  }
  const bool as_view = serves_views_ && !rows.empty() && are_consecutive(rows);
  if (!as_view && !inputs_.is_cpu()) {
    const at::Tensor there = detail::rows_on(inputs_.device(), indices, entries);
    return {{"input", detail::gather_on_gpu(inputs_, there)},
            {"target", detail::gather_on_gpu(targets_, there)}};
  }
  const auto take = [&](const at::Tensor& pool) {
    return as_view ? detail::view_rows(pool, rows.front(), std::ssize(rows))
                   : detail::gather_rows(pool, rows);
  };
  return {{"input", take(inputs_)}, {"target", take(targets_)}};
}

}  // namespace composer
