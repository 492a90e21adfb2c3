#include <composer/kernels/pooling.h>

#include <ATen/ATen.h>
#include <torch/autograd.h>

#include <composer/kernels/detail/capsule.h>
#include <composer/kernels/detail/pooler.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels {
namespace {

using detail::channels_last;
using detail::Pooler;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

const Pooler& pooler_of(AutogradContext* context) {
  return detail::from_capsule<Pooler>(context->saved_data["pooler"]);
}

/// Pooling and spreading are linear, and each is the other's gradient.
template <bool Pools>
struct Average : torch::autograd::Function<Average<Pools>> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const Pooler& pooler) {
    context->saved_data["pooler"] = detail::to_capsule(pooler);
    const at::Tensor dense = x.contiguous(channels_last);
    return Pools ? pooler.pool(dense, {}) : pooler.spread(dense, {});
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    return {Average<!Pools>::apply(gradients[0], pooler_of(context)), {}};
  }
};

struct Maximum : torch::autograd::Function<Maximum> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const Pooler& pooler) {
    const at::Tensor places = pooler.empty_places();
    context->save_for_backward({places});
    context->saved_data["pooler"] = detail::to_capsule(pooler);
    return pooler.pool(x, places);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor places = context->get_saved_variables()[0].contiguous(channels_last);
    const at::Tensor dy = gradients[0].contiguous(channels_last);
    const Pooler& pooler = pooler_of(context);
    return {at::GradMode::is_enabled() ? pooler.scatter(dy, places) : pooler.spread(dy, places),
            {}};
  }
};

/// On a GPU the pooling operators' gradients are slow, and `deterministic_mode` refuses one.
at::Tensor adaptive_average(const at::Tensor& x, int64_t height, int64_t width) {
  // For one output, ATen takes a mean itself.
  const bool sums = !x.is_cpu() && height > 0 && height * width > 1 && x.dim() >= 3 &&
                    x.size(-2) % height == 0 && x.size(-1) % width == 0;
  if (!sums) return at::adaptive_avg_pool2d(x, {height, width});
  const at::Tensor windows =
      x.movedim(-3, -1).unflatten(-2, {width, -1}).unflatten(-4, {height, -1});
  const int64_t area = windows.size(-4) * windows.size(-2);
  return (windows.sum({-4, -2}) / area).movedim(-1, -3);
}

}  // namespace

at::Tensor pool2d(const at::Tensor& input, const PoolingOptions& options) {
  if (!Pooler::takes(input, options)) return pool2d_reference(input, options);
  const Pooler pooler(input, options);
  if (options.kind != PoolingKind::max) return Average<true>::apply(input, pooler);
  return at::GradMode::is_enabled() ? Maximum::apply(input, pooler) : pooler.pool(input, {});
}

at::Tensor pool2d_reference(const at::Tensor& input, const PoolingOptions& options) {
  switch (options.kind) {
    case PoolingKind::max:
      return at::max_pool2d(input, options.kernel_size, options.stride, options.padding);
    case PoolingKind::average:
      return at::avg_pool2d(input, options.kernel_size, options.stride, options.padding);
    case PoolingKind::adaptive_average:
      break;
  }
  return adaptive_average(input, options.height, options.width);
}

}  // namespace composer::kernels
