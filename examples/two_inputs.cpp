// A model with two inputs and a loss of its own: it learns whether two points are of one cluster.
#include <torch/nn.h>

#include <composer/trainer.h>

namespace {

struct Siamese : composer::Model {
  torch::nn::Linear encoder;

  explicit Siamese(const torch::nn::Linear& layer) : Model(layer.ptr()), encoder(layer) {}

  composer::Outputs forward(const composer::Batch& batch) override {
    return {{"distance", (encoder(batch["left"]) - encoder(batch["right"])).norm(2, 1)}};
  }

  /// Each term is a mean over the samples, and is logged under its name. Their sum is minimised.
  composer::NamedTensors loss(const composer::Outputs& outputs,
                              const composer::Batch& batch) override {
    const at::Tensor& distance = outputs["distance"];
    const at::Tensor& same = batch["same"];
    return {{"pull", (same * distance.square()).mean()},
            {"push", (~same * (1 - distance).relu().square()).mean()}};
  }
};

}  // namespace

int main() {
  using namespace composer::literals;
  torch::manual_seed(0);

  // Only the first of the eight features tells the two clusters apart.
  const auto clusters = torch::randint(2, {2, 2048});
  const auto points = torch::randn({2, 2048, 8});
  points.select(2, 0).mul_(0.05).add_(clusters);
  const auto same = clusters[0] == clusters[1];
  const auto pairs = std::make_shared<composer::TensorDataset>(
      composer::Batch{{"left", points[0]}, {"right", points[1]}, {"same", same}});

  composer::Trainer trainer({
      .model = std::make_shared<Siamese>(torch::nn::Linear(8, 4)),
      .train_data = pairs,
      .optimizer = composer::Adam::with({.lr = 0.01}),
      .hparams = {.max_duration = 10_ep, .train_batch_size = 64, .seed = 0},
  });
  trainer.fit();

  const auto is_near = trainer.predict(pairs)["distance"] < 0.5;
  const auto accuracy = (is_near == same).to(torch::kDouble).mean().item<double>();
  fmt::print("accuracy {:.3f}\n", accuracy);
  return accuracy > 0.99 ? 0 : 1;
}
