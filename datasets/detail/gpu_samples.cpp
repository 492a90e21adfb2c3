#include <composer/datasets/detail/gpu_samples.h>

#include <ATen/ATen.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/core/detail/batch_tensors.h>
#include <composer/kernels/detail/gpu_runtime.h>

namespace composer::detail {
namespace {

at::Tensor lengths_at(const KeyedJaggedTensor& source, std::span<const int64_t> indices) {
  const auto offsets = source.offsets().accessor<int64_t, 1>();
  const int64_t samples = source.stride();
  const int64_t keys = std::ssize(source.keys());
  at::Tensor lengths = at::empty({keys * std::ssize(indices)}, at::kLong);
  auto* next = lengths.mutable_data_ptr<int64_t>();
  for (int64_t key = 0; key < keys; ++key) {
    for (const int64_t index : indices) {
      const int64_t bag = (key * samples) + (index % samples);
      *next++ = offsets[bag + 1] - offsets[bag];
    }
  }
  return lengths;
}

}  // namespace

Batch kept_on_gpu(const Batch& samples) {
  if (gpu_count() == 0) {
    throw ConfigError(
        "keep_on_gpu is set, but there is no GPU or LibTorch was built without CUDA; remove it");
  }
  try {
    // It waits, so that any stream may read them.
    return map_tensors(samples, [](const at::Tensor& data) { return data.to(current_gpu()); });
  } catch (const c10::OutOfMemoryError&) {
    int64_t bytes = 0;
    for (const Batch::Field& field : samples.fields()) bytes += data_of(field.value).nbytes();
    throw OutOfMemoryError("the samples take {}, and the GPU has less free; remove keep_on_gpu",
                           format_bytes(bytes));
  }
}

at::Tensor gather_on_gpu(const at::Tensor& source, const at::Tensor& rows) {
  if (source.dim() <= 2) return source.index_select(0, rows);
  const int64_t row_size = source.stride(0);
  at::DimVector sizes(source.sizes());
  sizes[0] = rows.size(0);
  return source.as_strided({source.size(0), row_size}, {row_size, 1})
      .index_select(0, rows)
      .as_strided(sizes, source.strides());
}

KeyedJaggedTensor gather_on_gpu(const KeyedJaggedTensor& source, const at::Tensor& offsets,
                                std::span<const int64_t> indices, const at::Tensor& rows) {
  const auto of_bags = [&](const at::Tensor& places) {
    return places.view({-1, source.stride()}).index_select(1, rows).flatten();
  };
  const at::Tensor old_ends = of_bags(offsets.slice(0, 1));
  const at::Tensor ends = (old_ends - of_bags(offsets.slice(0, 0, -1))).cumsum(0);

  const at::Tensor lengths = lengths_at(source, indices);
  const at::Tensor places = at::arange(lengths.sum().item<int64_t>(), rows.options());
  const at::Tensor bags = at::searchsorted(ends, places, /*out_int32=*/false, /*right=*/true);
  // Each value moves as far as the end of its bag does.
  const at::Tensor old_places = places + (old_ends - ends).index_select(0, bags);
  return {source.keys(), source.values().index_select(0, old_places), lengths};
}

}  // namespace composer::detail
