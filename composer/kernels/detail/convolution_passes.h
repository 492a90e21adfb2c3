// A convolution as products of matrices that have a row for each window of the input. They are
// made a block of rows at a time, so that what is packed or transformed stays in the cache.
#pragma once

#include <cstdint>

#include <composer/kernels/detail/finish.h>
#include <composer/kernels/detail/packing.h>
#include <composer/kernels/detail/windows.h>

namespace composer::kernels::detail {

/// Both numbers of channels must be multiples of `panel_width`.
struct Convolution {
  Images input;
  Images output;
  int64_t kernel_size;
  int64_t stride;
  int64_t padding;
  /// Only for 3 x 3 at a stride of 1.
  bool winograd;
};

/// One pass, shared out among workers that need nothing of each other. Each takes a part of the
/// windows and a group of the filters' columns, and goes through that group a slice at a time.
class ConvolutionPass {
 public:
  enum class Result : uint8_t { output, filter_gradient };

  ConvolutionPass(const Convolution& convolution, Result result, int64_t most_workers);

  int64_t workers() const { return parts_ * groups_; }
  int64_t parts() const { return parts_; }
  /// The floats that each worker needs.
  int64_t scratch_size() const;

  /// The filters have a row for each input and a column for each output.
  void compute_output(int64_t worker, float* scratch, const Filters& filters,
                      const Finish& finish) const;

  /// `gradients` holds channels-last weights for each part. Their sum is the gradient.
  void compute_filter_gradient(int64_t worker, float* scratch, float* gradients) const;

 private:
  struct Slice;

  int64_t slices_per_group(int64_t groups) const;
  Slice slice(int64_t worker, int64_t index, float* scratch) const;
  Upcoming upcoming_after(int64_t row, const Slice& slice) const;

  bool winograd_;
  Result result_;
  Windows inputs_;
  Windows outputs_;
  int64_t layers_;
  /// The shape of each layer of the filters, or of their gradient.
  int64_t depth_;
  int64_t columns_;
  int64_t parts_ = 1;
  int64_t groups_ = 1;
};

}  // namespace composer::kernels::detail
