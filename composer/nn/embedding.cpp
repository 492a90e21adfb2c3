#include <composer/nn/embedding.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/device_errors.h>
#include <composer/kernels/id_range.h>

namespace composer::nn {
namespace {

at::Tensor sinusoids(const at::Tensor& positions, int64_t width) {
  constexpr double longest = 10'000;
  const int64_t scales = width / 2;
  const double step = std::log(longest) / static_cast<double>(std::max<int64_t>(scales - 1, 1));
  const at::Tensor rates =
      at::arange(scales, positions.options().dtype(at::kFloat)).mul(-step).exp();
  const at::Tensor angles = positions.unsqueeze(-1) * rates;
  return at::constant_pad_nd(at::cat({angles.sin(), angles.cos()}, -1), {0, width % 2});
}

}  // namespace

Embedding::Embedding(Options embedding_options)
    : options(std::move(embedding_options)),
      weight(register_parameter("weight", at::randn({options.rows, options.width}, at::kFloat))) {
  if (options.padding_id >= 0) weight.detach()[options.padding_id].zero_();
}

at::Tensor Embedding::forward(const at::Tensor& ids) {
  const auto judge = [own = options](const at::Tensor& values) {
    if (const auto stray = kernels::id_outside(values, own.rows)) {
      throw Error("the {} {} is out of range, since the model's {} is {}; {}", own.id_name, *stray,
                  own.size_key, own.rows,
                  *stray < 0 ? "ids start at 0" : "raise that, or use the model's own tokenizer");
    }
  };
  return at::embedding(weight,
                       composer::detail::checked_ids(ids, options.rows, options.id_name, judge),
                       options.padding_id);
}

PositionEmbedding::PositionEmbedding(int64_t positions, int64_t width, std::string size_key)
    : weight(register_parameter("weight", at::randn({positions, width}, at::kFloat))),
      width_(width),
      size_key_(std::move(size_key)) {}

PositionEmbedding::PositionEmbedding(int64_t width) : width_(width) {}

at::Tensor PositionEmbedding::forward(const at::Tensor& positions) {
  if (is_off_) return at::zeros({width_}, positions.options().dtype(at::kFloat));
  if (!weight.defined()) return sinusoids(positions, width_);
  const int64_t count = weight.size(0);
  const auto judge = [count, key = size_key_](const at::Tensor& values) {
    const auto stray = kernels::id_outside(values, count);
    if (!stray) return;
    if (*stray < 0) throw Error("the position {} is negative; positions start at 0", *stray);
    throw Error(
        "a sequence of {} tokens is too long, since the model's {} is {}; raise that, or shorten "
        "the sequences",
        *stray + 1, key, count);
  };
  return at::embedding(weight, composer::detail::checked_ids(positions, count, size_key_, judge));
}

void PositionEmbedding::switch_off() {
  is_off_ = true;
  if (weight.defined()) weight.requires_grad_(false).zero_();
}

}  // namespace composer::nn
