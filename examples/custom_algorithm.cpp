// Adds an algorithm of one's own, and uses it from YAML.
#include <ATen/ATen.h>

#include <composer/composer.h>

namespace {

struct FeatureDropoutHparams {
  double rate = 0.1;
  composer::Time until = {1, composer::TimeUnit::duration};

  void describe(composer::Schema& s) {
    s.field("rate", rate, "The chance that a feature is hidden").at_least(0).below(1);
    s.field("until", until, "When to stop hiding them");
  }
};

struct FeatureDropout
    : composer::Plugin<FeatureDropout, composer::Algorithm, FeatureDropoutHparams> {
  static constexpr composer::PluginInfo info{"feature_dropout", "Hides features of the inputs"};
  using Plugin::Plugin;

  bool match(composer::Event event, const composer::State& state) const override {
    if (event != composer::Event::before_forward) return false;
    const composer::Time end = state.timeline.resolve(hparams().until);
    return state.timestamp.in(end.unit) < end.value;
  }

  // A field may be a view of the dataset, so it is replaced and never written into.
  void apply(composer::Event /*event*/, composer::State& state) override {
    state.batch.set(0, at::dropout(state.batch[0], hparams().rate, /*train=*/true));
  }
};

constexpr const char* yaml = R"(
model: {mlp: {hidden_sizes: [32]}}
train_dataset: &data
  synthetic: {total_dataset_size: 512, data_shape: [16], num_classes: 4, data_type: separable}
val_dataset: *data
algorithms: [{feature_dropout: {rate: 0.2, until: 2ep}}]
max_duration: 3ep
train_batch_size: 32
seed: 1
)";

}  // namespace

int main() {
  composer::Registry registry = composer::builtin_registry();
  registry.add<FeatureDropout>();
  const auto run = composer::load_run({.text = yaml}, registry).hparams;

  composer::Trainer trainer(composer::assemble(run));
  trainer.fit();
  return trainer.state().eval_scores["eval"]["Accuracy"] > 0.9 ? 0 : 1;
}
