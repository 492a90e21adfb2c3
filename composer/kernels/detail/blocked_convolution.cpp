#include <composer/kernels/detail/blocked_convolution.h>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/kernels/detail/convolution_passes.h>
#include <composer/kernels/detail/tensor_images.h>
#include <composer/kernels/detail/winograd.h>

namespace composer::kernels::detail::blocked {
namespace {

/// Whether the outputs fill at least half of the windows that would cover them.
bool suits_winograd(const at::Tensor& y, int64_t kernel_size, int64_t stride) {
  constexpr int64_t side = winograd::output_size;
  const auto covered = [](int64_t size) { return (size + side - 1) / side * side; };
  return kernel_size == winograd::kernel_size && stride == 1 &&
         2 * y.size(2) * y.size(3) >= covered(y.size(2)) * covered(y.size(3));
}

Convolution describe(const at::Tensor& x, const at::Tensor& y, int64_t kernel_size,
                     const ConvolutionOptions& options) {
  return {images_of(x),   images_of(y),    kernel_size,
          options.stride, options.padding, suits_winograd(y, kernel_size, options.stride)};
}

/// Calls `work(worker, scratch)` for each of the pass's workers.
template <class Work>
void for_each_worker(const ConvolutionPass& pass, const Work& work) {
  const at::Tensor scratch = at::empty({pass.workers(), pass.scratch_size()}, at::kFloat);
  at::parallel_for(0, pass.workers(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t worker = begin; worker < end; ++worker) {
      work(worker, floats_of(scratch) + (worker * scratch.size(1)));
    }
  });
}

void convolve(const Convolution& convolution, const Filters& filters, const Finish& finish) {
  const ConvolutionPass pass(convolution, ConvolutionPass::Result::output, at::get_num_threads());
  for_each_worker(pass, [&](int64_t worker, float* scratch) {
    pass.compute_output(worker, scratch, filters, finish);
  });
}

}  // namespace

bool has_all_passes(const at::Tensor& y, int64_t kernel_size, const ConvolutionOptions& options) {
  return kernel_size == 1 || suits_winograd(y, kernel_size, options.stride);
}

void compute_output(const at::Tensor& x, const at::Tensor& weight,
                    const ConvolutionOptions& options, const Finish& finish, const at::Tensor& y) {
  const int64_t taps = weight.size(2) * weight.size(3);
  convolve(describe(x, y, weight.size(2), options),
           {floats_of(weight), taps, x.size(1), 1, taps * x.size(1)}, finish);
}

// This is a convolution too, from the outputs to the inputs that were read, with the taps reversed.
// Only a 1 x 1 kernel may have a stride.
at::Tensor input_gradient(const at::Tensor& x, const at::Tensor& dy, const at::Tensor& weight,
                          const ConvolutionOptions& options) {
  const Convolution forward = describe(x, dy, weight.size(2), options);
  const auto& [input, output, size, stride, padding, winograd] = forward;
  const int64_t channels = input.channels;
  at::Tensor dx = at::empty(x.sizes(), at::kFloat, channels_last);
  const at::Tensor read = stride == 1
                              ? dx
                              : at::empty({input.batch, channels, output.height, output.width},
                                          at::kFloat, channels_last);
  const int64_t taps = size * size;
  convolve({output, images_of(read), size, 1, size - 1 - padding, winograd},
           {floats_of(weight) + ((taps - 1) * channels), taps, -channels, taps * channels, 1}, {});
  if (stride > 1) dx.zero_().slice(2, 0, {}, stride).slice(3, 0, {}, stride).copy_(read);
  return dx;
}

at::Tensor weight_gradient(const at::Tensor& x, const at::Tensor& dy, int64_t kernel_size,
                           const ConvolutionOptions& options) {
  const ConvolutionPass pass(describe(x, dy, kernel_size, options),
                             ConvolutionPass::Result::filter_gradient, at::get_num_threads());
  const at::Tensor parts =
      at::empty({pass.parts(), dy.size(1), kernel_size, kernel_size, x.size(1)}, at::kFloat);
  for_each_worker(pass, [&](int64_t worker, float* scratch) {
    pass.compute_filter_gradient(worker, scratch, floats_of(parts));
  });
  return (pass.parts() == 1 ? parts[0] : parts.sum(0)).permute({0, 3, 1, 2});
}

}  // namespace composer::kernels::detail::blocked
