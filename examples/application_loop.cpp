// Trains inside an application's own loop, one step a frame, on samples that it generates.
#include <torch/nn.h>

#include <composer/trainer.h>

namespace {

/// A stream, since it has no size. Each batch is what the application has put here last.
struct Observations : composer::Dataset {
  composer::Batch latest;

  Observations() : Dataset({.shuffle = false}) {}
  std::optional<int64_t> size() const override { return std::nullopt; }
  composer::Batch load(std::span<const int64_t> /*indices*/,
                       composer::RandomKey /*key*/) const override {
    return latest;
  }
};

/// Throws 64 balls: from where each is and how fast it flies, where is it a second later?
composer::Batch simulate() {
  const auto position = torch::randn({64, 2});
  const auto velocity = torch::randn({64, 2});
  const auto later = position + velocity + torch::tensor({0.0F, -4.9F});
  return {{"input", torch::cat({position, velocity}, 1)}, {"target", later}};
}

}  // namespace

int main() {
  using namespace composer::literals;
  const auto observations = std::make_shared<Observations>();
  composer::Trainer trainer({
      .model = std::make_shared<composer::Regressor>(torch::nn::Linear(4, 2)),
      .train_data = observations,
      .optimizer = composer::SGD::with({.lr = 0.1}),
      // With no loader thread, a batch is loaded only inside `step`.
      .hparams = {.max_duration = 200_ba, .train_batch_size = 64, .dataloader = {.num_workers = 0}},
  });

  for (bool goes_on = true; goes_on;) {
    observations->latest = simulate();
    goes_on = trainer.step();
  }
  fmt::print("loss {:.6f}\n", trainer.state().loss.read());
  return trainer.state().loss.read() < 1e-3 ? 0 : 1;
}
