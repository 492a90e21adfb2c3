#include <composer/kernels/detail/convolution_passes.h>

#include <algorithm>
#include <limits>
#include <utility>

#include <composer/base/detail/divide_up.h>
#include <composer/kernels/detail/winograd.h>

namespace composer::kernels::detail {
namespace {

using composer::detail::divide_up;

constexpr int64_t block_rows = 48;
// A slice of the filters is read again for each block, and the windows again for each slice.
constexpr int64_t slice_floats = 600'000;
constexpr int64_t least_slice_columns = 64;
// With more channels, the pixels of a block crowd into too few sets of the cache.
constexpr int64_t most_channels_in_place = 64;
constexpr int64_t least_multiplies_per_worker = 1 << 19;

Windows output_windows(const Convolution& convolution) {
  const Images& images = convolution.output;
  const int64_t size = convolution.winograd ? winograd::output_size : 1;
  return {images, divide_up(images.height, size), divide_up(images.width, size), size, size, 0};
}

Windows input_windows(const Convolution& convolution) {
  const Windows outputs = output_windows(convolution);
  return {convolution.input,
          outputs.rows,
          outputs.columns,
          outputs.size + convolution.kernel_size - 1,
          outputs.stride * convolution.stride,
          convolution.padding};
}

/// For windows that are pixels.
Panels in_place(const Block& block, const Panels& shape) {
  const Images& images = block.windows.images;
  return Panels::row_major(images.data + (block.first * images.channels) + block.first_column,
                           shape.rows, shape.columns, images.channels);
}

Panels packed(const Block& block, const Panels& room) {
  pack_windows(block, room);
  return room;
}

/// The block, for a product that goes down its columns.
Panels for_columns(const Block& block, const Panels& room) {
  const bool is_near = block.windows.images.channels <= most_channels_in_place;
  return block.windows.are_pixels() && is_near ? in_place(block, room) : packed(block, room);
}

void finish_outputs(const Block& block, const Panels& shape, const Finish& finish) {
  const Windows& windows = block.windows;
  const Images& images = windows.images;
  const auto apply = [&](int64_t first, int64_t pixels) {
    finish.apply(images.data, {first, first + pixels, shape.columns}, block.first_column);
  };
  if (windows.are_pixels()) return apply(block.first, shape.rows);
  // Each round takes the windows that lie side by side.
  const int64_t end = block.first + shape.rows;
  for (int64_t index = block.first, count = 0; index < end; index += count) {
    count = std::min(end - index, windows.columns - (index % windows.columns));
    const Corner corner = windows.corner(index);
    for (int64_t y = corner.y; y < std::min(corner.y + windows.size, images.height); ++y) {
      apply((((corner.image * images.height) + y) * images.width) + corner.x,
            std::min(count * windows.size, images.width - corner.x));
    }
  }
}

}  // namespace

struct ConvolutionPass::Slice {
  int64_t first_row;
  int64_t end_row;
  int64_t first_column;
  Panels filters;
  /// Room for a block, with a column for each row of the filters, and for each of their columns.
  Panels deep;
  Panels wide;

  /// Shortens the block if the rows run out.
  void start_block(int64_t row) { deep.rows = wide.rows = std::min(block_rows, end_row - row); }
};

ConvolutionPass::ConvolutionPass(const Convolution& convolution, Result result,
                                 int64_t most_workers)
    : winograd_(convolution.winograd),
      result_(result),
      inputs_(input_windows(convolution)),
      outputs_(output_windows(convolution)),
      layers_(winograd_ ? winograd::layers : 1),
      depth_(inputs_.size * inputs_.size * convolution.input.channels / layers_),
      columns_(convolution.output.channels) {
  // The gradient is transposed, so that its rows lie as the weights do.
  if (result == Result::filter_gradient) std::swap(depth_, columns_);
  const int64_t rows = inputs_.count();
  const int64_t workers = std::clamp<int64_t>(
      layers_ * rows * depth_ * columns_ / least_multiplies_per_worker, 1, most_workers);
  // Take the split in which a worker packs the fewest rows and columns.
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t groups = 1; groups <= std::min(workers, columns_ / panel_width); ++groups) {
    const int64_t cost = (slices_per_group(groups) * rows * groups / workers) + (columns_ / groups);
    if (workers % groups == 0 && cost < least) {
      least = cost;
      groups_ = groups;
    }
  }
  parts_ = workers / groups_;
}

int64_t ConvolutionPass::slices_per_group(int64_t groups) const {
  return divide_up(columns_,
                   groups * std::max(least_slice_columns, slice_floats / layers_ / depth_));
}

int64_t ConvolutionPass::scratch_size() const {
  const int64_t widest =
      divide_up(columns_ / panel_width, groups_ * slices_per_group(groups_)) * panel_width;
  return Panels::packed(nullptr, layers_, depth_, widest).size() +
         Panels::packed(nullptr, layers_, block_rows, depth_).size() +
         Panels::packed(nullptr, layers_, block_rows, widest).size();
}

ConvolutionPass::Slice ConvolutionPass::slice(int64_t worker, int64_t index, float* scratch) const {
  const auto first_row = [&](int64_t part) { return inputs_.count() * part / parts_; };
  const auto first_column = [&](int64_t number) {
    return columns_ / panel_width * number / (groups_ * slices_per_group(groups_)) * panel_width;
  };
  const int64_t part = worker / groups_;
  const int64_t number = (worker % groups_ * slices_per_group(groups_)) + index;
  const int64_t columns = first_column(number + 1) - first_column(number);
  const auto take = [&](int64_t height, int64_t width) {
    const Panels stack = Panels::packed(scratch, layers_, height, width);
    scratch += stack.size();
    return stack;
  };
  return {first_row(part),       first_row(part + 1),      first_column(number),
          take(depth_, columns), take(block_rows, depth_), take(block_rows, columns)};
}

Upcoming ConvolutionPass::upcoming_after(int64_t row, const Slice& slice) const {
  const int64_t begin = row + slice.deep.rows;
  const int64_t end = std::min(begin + block_rows, slice.end_row);
  Upcoming upcoming{inputs_.first_reached_by(begin, end), outputs_.first_reached_by(begin, end)};
  // A slice needs too little of the tensor that it cuts.
  if (slice.wide.columns < columns_) upcoming[result_ == Result::output ? 1 : 0] = {};
  return upcoming;
}

void ConvolutionPass::compute_output(int64_t worker, float* scratch, const Filters& filters,
                                     const Finish& finish) const {
  for (int64_t index = 0; index < slices_per_group(groups_); ++index) {
    Slice own = slice(worker, index, scratch);
    pack_filters(filters, own.first_column, own.filters);
    if (winograd_) winograd::transform_filters(own.filters);
    for (int64_t row = own.first_row; row < own.end_row; row += block_rows) {
      own.start_block(row);
      const Block from{inputs_, row};
      const Block to{outputs_, row, own.first_column};
      if (winograd_) {
        winograd::transform_inputs(from, own.deep);
        multiply(own.deep, own.filters, own.wide, upcoming_after(row, own));
        winograd::restore_outputs(own.wide, to);
      } else {
        multiply(inputs_.are_pixels() ? in_place(from, own.deep) : packed(from, own.deep),
                 own.filters, in_place(to, own.wide), upcoming_after(row, own));
      }
      if (!finish.empty()) finish_outputs(to, own.wide, finish);
    }
  }
}

void ConvolutionPass::compute_filter_gradient(int64_t worker, float* scratch,
                                              float* gradients) const {
  const int64_t taps = winograd_ ? winograd::kernel_size * winograd::kernel_size : 1;
  const Filters part{gradients + (worker / groups_ * depth_ * taps * columns_), taps, columns_,
                     taps * columns_, 1};
  for (int64_t index = 0; index < slices_per_group(groups_); ++index) {
    Slice own = slice(worker, index, scratch);
    std::fill_n(own.filters.data, own.filters.size(), 0.0F);
    for (int64_t row = own.first_row; row < own.end_row; row += block_rows) {
      own.start_block(row);
      const Block x{inputs_, row, own.first_column};
      const Block dy{outputs_, row};
      if (winograd_) {
        winograd::transform_inputs(x, own.wide);
        winograd::transform_output_gradients(dy, own.deep);
        add_transposed_product(own.deep, own.wide, own.filters, upcoming_after(row, own));
      } else {
        add_transposed_product(for_columns(dy, own.deep), for_columns(x, own.wide), own.filters,
                               upcoming_after(row, own));
      }
    }
    if (winograd_) winograd::restore_filter_gradients(own.filters);
    unpack_filters(own.filters, part, own.first_column);
  }
}

}  // namespace composer::kernels::detail
