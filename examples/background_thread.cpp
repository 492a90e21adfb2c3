// Trains on a thread of its own, while the application follows the loss and decides when to stop.
#include <chrono>
#include <future>

#include <torch/nn.h>

#include <composer/trainer.h>

int main() {
  using namespace composer::literals;
  using namespace std::chrono_literals;
  torch::manual_seed(0);

  const auto inputs = torch::randn({1024, 8});
  const auto targets = inputs.sum(1, /*keepdim=*/true);
  // Of a running Trainer, another thread may use this logger and the two requests to stop.
  const auto log = composer::InMemoryLogger::make();
  composer::Trainer trainer({
      .model = std::make_shared<composer::Regressor>(torch::nn::Linear(8, 1)),
      .train_data = composer::TensorDataset::make(inputs, targets),
      .optimizer = composer::SGD::with({.lr = 0.001}),
      .loggers = {log},
      .hparams = {.max_duration = 1'000'000_ep, .train_batch_size = 32},
  });

  auto training = std::async(std::launch::async, [&] {
    composer::configure_process();
    trainer.fit();
  });
  while (training.wait_for(20ms) == std::future_status::timeout) {
    const auto latest = log->latest("loss/train/total");
    if (!latest) continue;
    fmt::print("batch {}: loss {:.4f}\n", latest->time.batch, latest->value.read());
    if (latest->value.read() < 0.01) trainer.request_stop();
  }
  training.get();  // Throws what training has thrown.
  return trainer.state().loss.read() < 0.05 ? 0 : 1;
}
