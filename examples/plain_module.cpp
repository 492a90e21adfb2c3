// Trains a plain torch::nn module on tensors, and keeps its weights.
#include <cstdlib>

#include <torch/nn.h>

#include <composer/composer.h>

int main(int argc, char** argv) try {
  using namespace composer::literals;
  composer::configure_process();
  torch::manual_seed(0);

  // Is a point inside the unit circle?
  const auto points = torch::randn({4096, 2});
  const auto inside = points.norm(2, 1) < 1;
  const torch::nn::Sequential network(torch::nn::Linear(2, 32), torch::nn::ReLU(),
                                      torch::nn::Linear(32, 2));

  composer::Trainer trainer({
      .model = std::make_shared<composer::Classifier>(network),
      .train_data = composer::TensorDataset::make(points.slice(0, 1024), inside.slice(0, 1024)),
      .val_data = composer::TensorDataset::make(points.slice(0, 0, 1024), inside.slice(0, 0, 1024)),
      .optimizer = composer::AdamW::with({.lr = 1e-2}),
      .algorithms = {composer::LabelSmoothing::make({.smoothing = 0.05})},
      .loggers = {composer::ProgressBar::make()},
      .hparams = {.max_duration = 10_ep, .train_batch_size = 128, .seed = 0},
  });
  trainer.fit();

  if (argc > 1) composer::write_safetensors(argv[1], trainer.state().model->save_state());
  return trainer.state().eval_scores["eval"]["Accuracy"] > 0.95 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
