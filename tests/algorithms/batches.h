// For the tests of the algorithms that change a batch.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <composer/base/random.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/training.h>

namespace composer::test {

using AlgorithmList = std::vector<std::shared_ptr<Algorithm>>;

/// From scripts/record/batch_algorithms.py. Row i of most is the result for seed i.
inline const at::Tensor& recorded_batches(const std::string& key) {
  static const NamedTensors all = read_safetensors("tests/algorithms/recorded_batches.safetensors");
  return all.at(key);
}

inline RandomStream seeded(int64_t seed) { return RandomStream(RandomKey(seed)); }

/// The last two sizes, and a sum that notices any changed whole number.
inline at::Tensor digest(const at::Tensor& tensor) {
  const at::Tensor sum = (tensor.flatten().to(at::kLong) * at::arange(1, tensor.numel() + 1)).sum();
  return at::tensor({tensor.size(-2), tensor.size(-1), sum.item<int64_t>()});
}

inline at::Tensor counting(at::IntArrayRef shape) {
  return at::arange(1, c10::multiply_integers(shape) + 1, at::kFloat).view(shape);
}

inline at::Tensor wavy(at::IntArrayRef shape) {
  return counting(shape).to(at::kDouble).square().sin().to(at::kFloat);
}

/// Gives three values for an image of three channels and any size.
inline torch::nn::Sequential pooling_network() {
  torch::manual_seed(0);
  return torch::nn::Sequential(torch::nn::Conv2d(3, 3, 1), torch::nn::Tanh(),
                               torch::nn::AdaptiveAvgPool2d(1), torch::nn::Flatten());
}

/// Each batch is all the data, in order. Integer targets of more than one dimension are masks.
inline TrainerOptions image_run(AlgorithmList algorithms, const at::Tensor& images,
                                const at::Tensor& targets, Time max_duration = 1_ba) {
  TrainerOptions options = toy_run(max_duration);
  if (targets.dim() > 2) {
    options.model = std::make_shared<Classifier>(torch::nn::Conv2d(images.size(1), 3, 1));
  } else {
    options.model = std::make_shared<Classifier>(pooling_network());
  }
  options.train_data = TensorDataset::make(images, targets, {.shuffle = false});
  options.algorithms = std::move(algorithms);
  options.hparams.train_batch_size = images.size(0);
  return options;
}

/// Trains, and returns what the model was given.
inline std::vector<Batch> batches_seen(TrainerOptions options) {
  std::vector<Batch> seen;
  options.callbacks.push_back(
      on(Event::before_forward, [&](State& state) { seen.push_back(state.batch); }));
  Trainer(std::move(options)).fit();
  return seen;
}

/// Data whose shape is whatever a test says.
class DescribedData : public TensorDataset {
 public:
  DescribedData(const at::Tensor& inputs, const at::Tensor& targets, DataShape shape)
      : TensorDataset(Batch{{"input", inputs}, {"target", targets}}, {.shuffle = false}),
        shape_(std::move(shape)) {}
  DataShape shape() const override { return shape_; }

 private:
  DataShape shape_;
};

}  // namespace composer::test
