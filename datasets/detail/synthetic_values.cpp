#include <composer/datasets/detail/synthetic_values.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>

#include <composer/base/random.h>

namespace composer::detail {
namespace {

/// Entries are drawn in contiguous blocks of about this many values, then copied into the pool.
constexpr int64_t block_values = 1 << 16;
constexpr float regression_noise = 0.1F;

/// Calls `visit(value, sign)` for each value, with the random signs that `key` names.
template <class Visit>
void with_signs(std::span<float> values, RandomKey key, const Visit& visit) {
  RandomStream random(key);
  uint64_t bits = 0;
  for (size_t i = 0; i < values.size(); ++i, bits >>= 1) {
    if (i % 64 == 0) bits = random();
    visit(values[i], (static_cast<float>(bits & 1) * 2) - 1);
  }
}

std::span<float> row_of(const at::Tensor& block, int64_t row) {
  return {block.data_ptr<float>() + (row * block.stride(0)), static_cast<size_t>(block.stride(0))};
}

/// Gives each class a centre in the cube [-3, 3]^dimensions, at least six standard deviations of
/// the noise from every other. The first coordinates are a point of a grid, which keeps the
/// classes apart however few the dimensions are. The others are random.
class ClassCentres {
 public:
  ClassCentres(int64_t classes, int64_t dimensions, RandomKey key)
      : classes_(classes),
        axes_(std::min<int64_t>(dimensions, std::bit_width(static_cast<uint64_t>(classes - 1)))),
        levels_(levels_for(classes, axes_)),
        points_(power(levels_, axes_), key.with("grid")),
        key_(key.with("corners")) {}

  /// Turns standard normal noise into a sample of the class.
  void shift(std::span<float> input, int64_t label) const {
    if (classes_ <= 2) {
      for (float& value : input) value += label == 0 ? -reach : reach;
      return;
    }
    int64_t point = points_[label];
    for (float& value : input.first(axes_)) {
      const auto level = static_cast<float>(point % levels_);
      value = ((value + (2 * reach * level)) / static_cast<float>(levels_ - 1)) - reach;
      point /= levels_;
    }
    with_signs(input.subspan(axes_), key_.with(label),
               [](float& value, float sign) { value += reach * sign; });
  }

 private:
  static constexpr float reach = 3;

  static int64_t power(int64_t base, int64_t exponent) {
    return exponent == 0 ? 1 : base * power(base, exponent - 1);
  }

  static int64_t levels_for(int64_t classes, int64_t axes) {
    if (axes <= 1) return classes;
    int64_t levels = 2;
    while (power(levels, axes) < classes) ++levels;
    return levels;
  }

  int64_t classes_;
  int64_t axes_;
  int64_t levels_;
  Permutation points_;
  RandomKey key_;
};

/// Consecutive entries of a pool: contiguous, and on the CPU.
struct Block {
  at::Tensor inputs;
  at::Tensor targets;
};

class BlockDrawer {
 public:
  BlockDrawer(const SyntheticSamples& samples, const DatasetContext& context, int64_t entries)
      : samples_(samples),
        entries_(entries),
        shared_key_(RandomKey(context.seed).with("synthetic distribution")),
        split_key_(RandomKey(context.seed)
                       .with("synthetic samples")
                       .with(context.split)
                       .with(samples.is_train ? "train" : "validation")) {}

  /// Draws the entries from `first` on, in the shapes of these rows of the pool.
  Block draw(int64_t first, const at::Tensor& inputs, const at::Tensor& targets) const {
    // The generator keeps only 32 bits of a seed. A sum, unlike a hash, cannot repeat a block.
    const auto generator = at::detail::createCPUGenerator(split_key_.bits() + first);
    Block block{.inputs = at::randn(inputs.sizes(), generator, at::kFloat)};
    if (samples_.label_type == SyntheticLabelType::regression) {
      block.targets = at::randn(targets.sizes(), generator, at::kFloat);
      if (is_separable()) make_linear(block);
      return block;
    }
    at::DimVector sizes{inputs.size(0)};
    sizes.append(samples_.label_shape.begin(), samples_.label_shape.end());
    block.targets = at::randint(*samples_.num_classes, sizes, generator, at::kLong);
    if (is_separable()) make_clusters(block, first);
    if (samples_.label_type == SyntheticLabelType::classification_one_hot) {
      block.targets =
          at::zeros(targets.sizes(), at::kFloat).scatter_(1, block.targets.unsqueeze(1), 1);
    }
    return block;
  }

 private:
  bool is_separable() const { return samples_.data_type == SyntheticDataType::separable; }

  /// Classes take turns, in a shuffled order, so that a small pool misses none by chance.
  void make_clusters(const Block& block, int64_t first) const {
    const ClassCentres centres(*samples_.num_classes, block.inputs.stride(0), shared_key_);
    const Permutation order(entries_, split_key_.with("classes"));
    auto* labels = block.targets.data_ptr<int64_t>();
    for (int64_t row = 0; row < block.inputs.size(0); ++row) {
      labels[row] = order[first + row] % *samples_.num_classes;
      centres.shift(row_of(block.inputs, row), labels[row]);
    }
  }

  /// Each target becomes a signed sum of the inputs, scaled to unit variance, plus a little noise.
  void make_linear(const Block& block) const {
    const double scale = 1 / std::sqrt(static_cast<double>(block.inputs.stride(0)));
    for (int64_t row = 0; row < block.inputs.size(0); ++row) {
      int64_t column = 0;
      for (float& target : row_of(block.targets, row)) {
        double sum = 0;
        with_signs(row_of(block.inputs, row), shared_key_.with(column++),
                   [&](float value, float sign) { sum += value * sign; });
        target = static_cast<float>(sum * scale) + (regression_noise * target);
      }
    }
  }

  const SyntheticSamples& samples_;
  int64_t entries_;
  RandomKey shared_key_;
  RandomKey split_key_;
};

}  // namespace

void fill_synthetic(const SyntheticSamples& samples, const DatasetContext& context,
                    const at::Tensor& inputs, const at::Tensor& targets) {
  const int64_t entries = inputs.size(0);
  const int64_t rows = std::max<int64_t>(block_values / (inputs.stride(0) + targets.stride(0)), 1);
  const int64_t blocks = (entries + rows - 1) / rows;
  // Each thread holds a block, so it must have many of them for that to be small beside the pool.
  constexpr int64_t blocks_per_thread = 16;
  const BlockDrawer drawer(samples, context, entries);
  at::parallel_for(0, blocks, blocks_per_thread, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * rows; first < end * rows; first += rows) {
      const at::Tensor input_rows = inputs.slice(0, first, first + rows);
      const at::Tensor target_rows = targets.slice(0, first, first + rows);
      const Block block = drawer.draw(first, input_rows, target_rows);
      input_rows.copy_(block.inputs);
      target_rows.copy_(block.targets);
    }
  });
}

}  // namespace composer::detail
