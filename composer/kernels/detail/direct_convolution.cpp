#include <composer/kernels/detail/direct_convolution.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/kernels/detail/panels.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels::detail::direct {
namespace {

constexpr int64_t least_multiplies_per_part = 1 << 19;

/// Divides the lines of all the output's images into parts, of which each thread takes one.
class Lines {
 public:
  Lines(const at::Tensor& x, const at::Tensor& y, int64_t kernel_size,
        const ConvolutionOptions& options)
      : input_(x.accessor<const float, 4>()),
        output_(images_of(y)),
        size_(kernel_size),
        options_(options),
        parts_(std::clamp<int64_t>(y.numel() * depth() / least_multiplies_per_part, 1,
                                   at::get_num_threads())) {}

  int64_t depth() const { return size_ * size_ * input_.size(1); }
  int64_t parts() const { return parts_; }

  /// Calls `visit(part, windows, pixels, first pixel)` for each line.
  template <class Visit>
  void for_each(const Visit& visit) const {
    at::parallel_for(0, parts_, 1, [&](int64_t first, int64_t last) {
      for (int64_t part = first; part < last; ++part) for_each_in(part, visit);
    });
  }

 private:
  int64_t pitch() const { return (input_.size(3) + (2 * options_.padding)) * input_.size(1); }

  template <class Visit>
  void for_each_in(int64_t part, const Visit& visit) const {
    const int64_t channels = input_.size(1);
    const int64_t lines = output_.batch * output_.height;
    const int64_t begin = lines * part / parts_;
    const int64_t end = lines * (part + 1) / parts_;
    std::vector<float> padded((input_.size(2) + (2 * options_.padding)) * pitch());
    for (int64_t line = begin; line < end; ++line) {
      const int64_t y = line % output_.height;
      if (line == begin || y == 0) copy_inside_border(line / output_.height, padded.data());
      const int64_t pixel = line * output_.width;
      visit(part,
            Runs{&padded[y * options_.stride * pitch()], options_.stride * channels, size_, pitch(),
                 size_ * channels},
            Panels::row_major(output_.data + (pixel * output_.channels), output_.width,
                              output_.channels, output_.channels),
            pixel);
    }
  }

  void copy_inside_border(int64_t image, float* padded) const {
    const int64_t channels = input_.size(1);
    const int64_t width = input_.size(3);
    const int64_t step = input_.stride(3);
    float* line = padded + (options_.padding * (pitch() + channels));
    for (int64_t y = 0; y < input_.size(2); ++y, line += pitch()) {
      for (int64_t c = 0; c < channels; ++c) {
        const float* const from = input_[image][c][y].data();
        for (int64_t x = 0; x < width; ++x) line[(x * channels) + c] = from[x * step];
      }
    }
  }

  at::TensorAccessor<const float, 4> input_;
  Images output_;
  int64_t size_;
  ConvolutionOptions options_;
  int64_t parts_;
};

/// A row for each value of a window.
Panels filters_of(float* data, const Lines& lines, int64_t outputs) {
  return Panels::row_major(data, lines.depth(), outputs, outputs);
}

}  // namespace

void compute_output(const at::Tensor& x, const at::Tensor& weight,
                    const ConvolutionOptions& options, const Finish& finish, const at::Tensor& y) {
  const Lines lines(x, y, weight.size(2), options);
  const at::Tensor transposed = weight.permute({2, 3, 1, 0}).contiguous();
  const Panels filters = filters_of(floats_of(transposed), lines, y.size(1));
  float* const output = floats_of(y);
  lines.for_each([&](int64_t /*part*/, const Runs& windows, const Panels& pixels, int64_t first) {
    multiply_runs(windows, filters, pixels);
    finish.apply(output, {first, first + pixels.rows, pixels.columns});
  });
}

at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, int64_t kernel_size,
                           const ConvolutionOptions& options) {
  const Lines lines(x, dy, kernel_size, options);
  // A page apart, or one thread's prefetcher would take lines that another is writing.
  constexpr int64_t gap = 1024;
  const int64_t size = lines.depth() * dy.size(1);
  const at::Tensor parts = at::zeros({lines.parts(), size + gap}, dy.options());
  float* const sums = floats_of(parts);
  lines.for_each([&](int64_t part, const Runs& windows, const Panels& pixels, int64_t /*first*/) {
    add_transposed_runs(windows, pixels,
                        filters_of(sums + (part * (size + gap)), lines, pixels.columns));
  });
  return parts.slice(1, 0, size)
      .sum(0)
      .view({kernel_size, kernel_size, x.size(1), dy.size(1)})
      .permute({3, 2, 0, 1})
      .clone(channels_last);
}

}  // namespace composer::kernels::detail::direct
