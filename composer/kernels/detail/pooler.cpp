#include <composer/kernels/detail/pooler.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>
#include <composer/kernels/detail/tensor_images.h>

namespace composer::kernels::detail {
namespace {

using composer::detail::divide_up;

constexpr int64_t least_channels = 8;
constexpr int64_t least_inputs_per_thread = 1 << 15;
/// Of the input. A piece has whole lines, and so may be larger.
constexpr int64_t piece_floats = 1 << 12;

PoolingAxis axis_of(int64_t inputs, int64_t adaptive_outputs, const PoolingOptions& options) {
  const bool adapts = options.kind == PoolingKind::adaptive_average;
  const int64_t outputs =
      adapts ? adaptive_outputs
             : 1 + ((inputs + (2 * options.padding) - options.kernel_size) / options.stride);
  PoolingAxis axis{.outputs = std::vector<Stretch>(inputs)};
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t begin =
        adapts ? output * inputs / outputs : (output * options.stride) - options.padding;
    const int64_t end =
        adapts ? divide_up((output + 1) * inputs, outputs) : begin + options.kernel_size;
    const Stretch read{std::max<int64_t>(begin, 0), std::min(end, inputs)};
    axis.inputs.push_back(read);
    for (int64_t input = read.begin; input < read.end; ++input) {
      Stretch& readers = axis.outputs[input];
      readers = {readers.end == 0 ? output : readers.begin, output + 1};
    }
  }
  return axis;
}

at::Tensor empty(const Images& shape, at::ScalarType type = at::kFloat) {
  return at::empty({shape.batch, shape.channels, shape.height, shape.width}, type, channels_last);
}

int64_t line_floats(const Images& images) { return images.width * images.channels; }

/// Room that begins at a cache line, and grows on demand.
float* room_for(int64_t floats, at::Tensor& scratch) {
  if (!scratch.defined() || scratch.numel() < floats) scratch = at::empty({floats}, at::kFloat);
  return floats_of(scratch);
}

}  // namespace

bool Pooler::takes(const at::Tensor& x, const PoolingOptions& options) {
  if (!x.is_cpu() || x.scalar_type() != at::kFloat || x.dim() != 4 || x.numel() == 0 ||
      x.size(1) < least_channels || !x.is_contiguous(channels_last)) {
    return false;
  }
  if (options.kind == PoolingKind::adaptive_average) {
    return std::min(options.height, options.width) >= 1;
  }
  const int64_t size = options.kernel_size;
  return std::min(size, options.stride) >= 1 && options.padding >= 0 &&
         2 * options.padding <= size &&
         std::min(x.size(2), x.size(3)) + (2 * options.padding) >= size &&
         (options.kind == PoolingKind::average || size <= widest_max_window);
}

Pooler::Pooler(const at::Tensor& x, const PoolingOptions& options)
    : is_max_(options.kind == PoolingKind::max),
      divisor_(options.kind == PoolingKind::average ? options.kernel_size * options.kernel_size
                                                    : 0),
      down_(axis_of(x.size(2), options.height, options)),
      across_(axis_of(x.size(3), options.width, options)),
      input_{nullptr, x.size(0), x.size(2), x.size(3), x.size(1)},
      output_{nullptr, x.size(0), std::ssize(down_.inputs), std::ssize(across_.inputs), x.size(1)} {
}

at::Tensor Pooler::empty_places() const {
  return is_max_ ? empty(output_, at::kByte) : at::Tensor();
}

Pooling Pooler::describe(float* input, const at::Tensor& output, const at::Tensor& places) const {
  Pooling pooling{input_, images_of(output), down_, across_, is_max_, divisor_};
  pooling.input.data = input;
  if (places.defined()) pooling.places = const_cast<uint8_t*>(places.const_data_ptr<uint8_t>());
  return pooling;
}

void Pooler::share_lines(const Images& images, c10::function_ref<void(Stretch)> work) const {
  const int64_t grain =
      divide_up(least_inputs_per_thread * images.height, input_.height * line_floats(input_));
  at::parallel_for(0, images.batch * images.height, grain,
                   [&](int64_t begin, int64_t end) { work({begin, end}); });
}

at::Tensor Pooler::pool(const at::Tensor& x, const at::Tensor& places) const {
  at::Tensor y = empty(output_);
  const Pooling pooling = describe(floats_of(x), y, places);
  share_lines(output_, [&](Stretch lines) { pool_lines(pooling, lines); });
  return y;
}

at::Tensor Pooler::pool_pieces(c10::function_ref<void(Stretch, float*)> make,
                               const at::Tensor& places) const {
  at::Tensor y = empty(output_);
  const int64_t step =
      divide_up(piece_floats * output_.height, input_.height * line_floats(input_));
  const auto inputs_of = [&](int64_t line) {
    const int64_t top = line / output_.height * input_.height;
    const Stretch inside = down_.inputs[line % output_.height];
    return Stretch{top + inside.begin, top + inside.end};
  };
  share_lines(output_, [&](Stretch lines) {
    at::Tensor scratch;
    Pooling pooling = describe(nullptr, y, places);
    for (int64_t line = lines.begin; line < lines.end; line += step) {
      const Stretch piece{line, std::min(line + step, lines.end)};
      const Stretch read{inputs_of(line).begin, inputs_of(piece.end - 1).end};
      pooling.input.data = room_for((read.end - read.begin) * line_floats(input_), scratch);
      pooling.first_input_line = read.begin;
      make({read.begin * input_.width, read.end * input_.width}, pooling.input.data);
      pool_lines(pooling, piece);
    }
  });
  return y;
}

at::Tensor Pooler::spread(const at::Tensor& dy, const at::Tensor& places) const {
  at::Tensor dx = empty(input_);
  const Pooling pooling = describe(floats_of(dx), dy, places);
  share_lines(input_, [&](Stretch lines) { spread_lines(pooling, lines); });
  return dx;
}

void Pooler::spread_pieces(const at::Tensor& dy, const at::Tensor& places, Stretch pixels,
                           int64_t multiple,
                           c10::function_ref<void(Stretch, const float*)> read) const {
  const int64_t width = input_.width;
  const int64_t unit = std::lcm(width, multiple);
  const int64_t step = divide_up(piece_floats, unit * input_.channels) * unit;
  at::Tensor scratch;
  // A piece that begins inside a line takes in one more.
  Pooling pooling = describe(room_for((step + width) * input_.channels, scratch), dy, places);
  for (int64_t begin = pixels.begin; begin < pixels.end; begin += step) {
    const Stretch piece{begin, std::min(begin + step, pixels.end)};
    pooling.first_input_line = begin / width;
    spread_lines(pooling, {begin / width, divide_up(piece.end, width)});
    read(piece, pooling.input.data + (begin % width * input_.channels));
  }
}

at::Tensor Pooler::scatter(const at::Tensor& dy, const at::Tensor& places) const {
  const auto begins = [](const PoolingAxis& axis) {
    std::vector<int64_t> values(axis.inputs.size());
    std::ranges::transform(axis.inputs, values.begin(), &Stretch::begin);
    return at::tensor(values);
  };
  const at::Tensor lines = begins(down_).unsqueeze(1) + places.floor_divide(widest_max_window);
  const at::Tensor columns = begins(across_) + (places % widest_max_window);
  return empty(input_)
      .zero_()
      .flatten(2)
      .scatter_add(2, ((lines * input_.width) + columns).flatten(2), dy.flatten(2))
      .unflatten(2, {input_.height, input_.width});
}

}  // namespace composer::kernels::detail
