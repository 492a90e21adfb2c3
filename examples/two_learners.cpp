// Trains an autoencoder and, on its codes, a classifier that has no say in what they are.
#include <torch/nn.h>

#include <composer/composer.h>

namespace {

class ProbedAutoencoder : public composer::Model {
 public:
  ProbedAutoencoder() : Model(std::make_shared<torch::nn::Module>()) {}

  composer::Outputs forward(const composer::Batch& batch) override {
    const torch::Tensor code = encoder_(batch["input"]);
    return {{"copy", decoder_(code)}, {"logits", probe_(code)}};
  }

  composer::NamedTensors loss(const composer::Outputs& outputs,
                              const composer::Batch& batch) override {
    return {{"reconstruction", torch::mse_loss(outputs["copy"], batch["input"])},
            {"classification",
             composer::cross_entropy(outputs["logits"], batch.class_targets("target"))}};
  }

 private:
  torch::nn::Linear encoder_ = network().register_module("encoder", torch::nn::Linear(16, 2));
  torch::nn::Linear decoder_ = network().register_module("decoder", torch::nn::Linear(2, 16));
  torch::nn::Linear probe_ = network().register_module("probe", torch::nn::Linear(2, 2));
};

}  // namespace

int main() {
  using namespace composer::literals;
  composer::configure_process();
  torch::manual_seed(0);

  // Points of a plane in 16 dimensions. The label says on which side of a line they lie.
  const auto plane = torch::randn({2048, 2});
  const auto points = plane.matmul(torch::randn({2, 16}));
  const auto side = (plane.sum(1) > 0).to(torch::kLong);

  const auto model = std::make_shared<ProbedAutoencoder>();
  composer::Trainer trainer({
      .model = model,
      .train_data = composer::TensorDataset::make(points, side),
      .learners = {{.name = "autoencoder",
                    .loss_name = "reconstruction",
                    .optimizer = composer::Adam::with({.lr = 2e-2}),
                    .schedulers = {composer::CosineDecay::with()},
                    .clip_gradient_norm_to_value = 1},
                   {.name = "probe",
                    .parameters = {"probe.*"},
                    .loss_name = "classification",
                    .optimizer = composer::SGD::with({.lr = 0.1, .momentum = 0.9})}},
      .loggers = {composer::ProgressBar::make()},
      .device = torch::kCPU,
      .hparams = {.max_duration = 10_ep, .train_batch_size = 64, .seed = 0},
  });
  trainer.fit();

  const composer::Batch all{{"input", points}, {"target", side}};
  const composer::NamedTensors losses = model->loss(model->forward(all), all);
  const bool both_learnt = losses.at("reconstruction").item<double>() < 0.01 &&
                           losses.at("classification").item<double>() < 0.1;
  return both_learnt ? 0 : 1;
}
