// A model, a dataset, an algorithm and a callback, for YAML files to name.
#include <algorithm>
#include <cmath>

#include <torch/nn.h>

#include <composer/composer.h>

namespace {

struct TwoLayersHparams {
  int64_t width = 16;

  void describe(composer::Schema& s) { s.field("width", width, "Hidden units").at_least(1); }
};

struct TwoLayers : composer::Factory<TwoLayers, composer::Model, TwoLayersHparams> {
  static constexpr composer::PluginInfo info{"two_layers", "A small classifier of vectors"};

  static std::shared_ptr<composer::Model> build(const Hparams& hparams,
                                                const composer::DataShape& data) {
    return std::make_shared<composer::Classifier>(
        torch::nn::Sequential(torch::nn::Linear(data.input.at(0), hparams.width), torch::nn::Tanh(),
                              torch::nn::Linear(hparams.width, data.num_classes.value())));
  }
};

struct RingsHparams {
  int64_t size = 1024;

  void describe(composer::Schema& s) { s.field("size", size, "Points in all").at_least(2); }
};

struct Rings : composer::Factory<Rings, composer::Dataset, RingsHparams> {
  static constexpr composer::PluginInfo info{"rings", "Points on two rings around the origin"};

  static std::shared_ptr<composer::Dataset> build(const Hparams& hparams,
                                                  const composer::DatasetContext& /*context*/) {
    const auto angle = torch::arange(hparams.size);
    const auto ring = angle % 2;
    return composer::TensorDataset::make(
        torch::stack({angle.cos(), angle.sin()}, 1) * (ring + 1).unsqueeze(1), ring);
  }
};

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
    state.batch.set(0, state.batch[0] + (torch::randn_like(state.batch[0]) * hparams().deviation));
  }
};

/// What it remembers goes into each checkpoint, so that a resumed run logs the same.
struct BestLoss : composer::Plugin<BestLoss, composer::Callback, composer::NoHparams> {
  static constexpr composer::PluginInfo info{"best_loss", "Logs the lowest loss so far"};
  using Plugin::Plugin;

  double best = INFINITY;

  void on(composer::Event event, composer::State& state) override {
    if (event != composer::Event::batch_end) return;
    best = std::min(best, state.loss.read());
    state.log("loss/train/best", best);
  }
  composer::NamedTensors save_state() const override {
    return {{"best", torch::scalar_tensor(best, torch::kDouble)}};
  }
  void restore_state(const composer::NamedTensors& saved) override {
    best = composer::saved_tensor(saved, "best").item<double>();
  }
};

}  // namespace

void add_my_plugins(composer::Registry& registry) {
  registry.add<TwoLayers>();
  registry.add<Rings>();
  registry.add<InputNoise>();
  registry.add<BestLoss>();
}

COMPOSER_PLUGIN_LIBRARY(add_my_plugins)
