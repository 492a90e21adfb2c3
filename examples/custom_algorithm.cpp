// Adds an algorithm of one's own, and uses it from YAML inside an application's loop.
#include <cstdlib>

#include <composer/composer.h>

namespace {

struct InputNoiseHparams {
  double deviation = 0.1;

  void describe(composer::Schema& s) {
    s.field("deviation", deviation, "The standard deviation of the noise").at_least(0);
  }
};

struct InputNoise : composer::Plugin<InputNoise, composer::Algorithm, InputNoiseHparams> {
  static constexpr composer::PluginInfo info{"input_noise", "Adds Gaussian noise to the inputs"};
  using Plugin::Plugin;

  bool match(composer::Event event, const composer::State& /*state*/) const override {
    return event == composer::Event::before_forward;
  }
  void apply(composer::Event /*event*/, composer::State& state) override {
    const at::Tensor& input = state.batch[0];
    state.batch.set(0, input + (at::randn_like(input) * hparams().deviation));
  }
};

constexpr const char* yaml = R"(
model: {mlp: {hidden_sizes: [32]}}
train_dataset: &data
  synthetic: {total_dataset_size: 512, data_shape: [16], num_classes: 4, data_type: separable}
val_dataset: *data
algorithms: [{input_noise: {deviation: 0.5}}]
max_duration: 3ep
train_batch_size: 32
seed: 1
)";

}  // namespace

int main() try {
  composer::Registry registry = composer::builtin_registry();
  registry.add<InputNoise>();
  const auto run = composer::load<composer::RunHparams>(registry, {.text = yaml}).hparams;

  composer::Trainer trainer(composer::assemble(run));
  while (trainer.step()) fmt::print("loss {:.3f}\n", trainer.state().loss.read());
  return trainer.state().eval_scores["eval"]["Accuracy"] > 0.9 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
