// The passes of pooling_lines.h on tensors. BatchNorm takes them a piece at a time, so that the
// values between it and the pooling, and their gradient, never leave the cache.
#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <composer/kernels/detail/pooling_lines.h>
#include <composer/kernels/pooling.h>

namespace composer::kernels::detail {

/// For inputs of one shape. The tensors are channels-last, and `places` may be undefined unless a
/// maximum is spread.
class Pooler {
 public:
  /// Whatever it does not take is left to ATen, and so are its errors.
  static bool takes(const at::Tensor& x, const PoolingOptions& options);

  Pooler(const at::Tensor& x, const PoolingOptions& options);

  /// Undefined for an average.
  at::Tensor empty_places() const;

  at::Tensor pool(const at::Tensor& x, const at::Tensor& places) const;
  /// Of the input whose pixels `make` writes.
  at::Tensor pool_pieces(c10::function_ref<void(Stretch pixels, float* to)> make,
                         const at::Tensor& places) const;

  /// The gradient of the input.
  at::Tensor spread(const at::Tensor& dy, const at::Tensor& places) const;
  /// Shows that of some pixels to `read`, on this thread. The pixels of each piece but the last are
  /// a multiple of `multiple`.
  void spread_pieces(const at::Tensor& dy, const at::Tensor& places, Stretch pixels,
                     int64_t multiple,
                     c10::function_ref<void(Stretch pixels, const float* from)> read) const;
  /// `spread` of a maximum, in operations that autograd knows.
  at::Tensor scatter(const at::Tensor& dy, const at::Tensor& places) const;

 private:
  Pooling describe(float* input, const at::Tensor& output, const at::Tensor& places) const;
  /// Calls `work(lines)` for each thread's share of them.
  void share_lines(const Images& images, c10::function_ref<void(Stretch lines)> work) const;

  bool is_max_;
  int64_t divisor_;
  PoolingAxis down_;
  PoolingAxis across_;
  /// Without data.
  Images input_;
  Images output_;
};

}  // namespace composer::kernels::detail
