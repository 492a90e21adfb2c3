// Trains a plain torch::nn module to tell whether a point is inside the unit circle.
#include <torch/nn.h>

#include <composer/trainer.h>

int main() {
  using namespace composer::literals;
  composer::configure_process();
  torch::manual_seed(0);

  const auto points = torch::randn({4096, 2});
  const auto inside = points.norm(2, 1) < 1;
  const torch::nn::Sequential network(torch::nn::Linear(2, 32), torch::nn::ReLU(),
                                      torch::nn::Linear(32, 2));

  composer::Trainer trainer({
      .model = std::make_shared<composer::Classifier>(network),
      .train_data = composer::TensorDataset::make(points.slice(0, 1024), inside.slice(0, 1024)),
      .val_data = composer::TensorDataset::make(points.slice(0, 0, 1024), inside.slice(0, 0, 1024)),
      .optimizer = composer::AdamW::with({.lr = 1e-2}),
      .loggers = {composer::ProgressBar::make()},
      .hparams = {.max_duration = 10_ep, .train_batch_size = 128, .seed = 0},
  });
  trainer.fit();
  return trainer.state().eval_scores["eval"]["Accuracy"] > 0.95 ? 0 : 1;
}
