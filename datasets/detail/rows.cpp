#include <composer/datasets/detail/rows.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

at::DimVector sizes_with_rows(const at::Tensor& source, int64_t rows) {
  at::DimVector sizes(source.sizes());
  sizes[0] = rows;
  return sizes;
}

}  // namespace

void check_indices(std::span<const int64_t> indices, int64_t size) {
  for (const int64_t index : indices) {
    if (index < 0 || index >= size) {
      throw Error("there is no sample {} in a dataset of {} samples", index, size);
    }
  }
}

at::Tensor view_rows(const at::Tensor& source, int64_t first, int64_t count) {
  const at::AutoDispatchBelowADInplaceOrView untracked;
  at::Tensor view =
      source.as_strided(sizes_with_rows(source, count), source.strides(), first * source.stride(0));
  view.unsafeGetTensorImpl()->set_version_counter(source.unsafeGetTensorImpl()->version_counter());
  return view;
}

at::Tensor gather_rows(const at::Tensor& source, std::span<const int64_t> rows) {
  at::Tensor gathered = at::empty_strided(sizes_with_rows(source, std::ssize(rows)),
                                          source.strides(), source.options());
  const auto* from = static_cast<const std::byte*>(source.const_data_ptr());
  auto* to = static_cast<std::byte*>(gathered.mutable_data_ptr());
  const int64_t row_bytes = source.stride(0) * source.element_size();
  at::parallel_for(0, std::ssize(rows), rows_per_thread(row_bytes),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i) {
                       std::memcpy(to + (i * row_bytes), from + (rows[i] * row_bytes), row_bytes);
                     }
                   });
  return gathered;
}

int64_t rows_per_thread(int64_t row_bytes) {
  constexpr int64_t bytes_per_thread = 128 << 10;
  return std::max<int64_t>(bytes_per_thread / row_bytes, 1);
}

}  // namespace composer::detail
