// Adds a dataset of one's own. With the synthetic mixin, any run of it can be timed without its
// data.
#include <cmath>

#include <ATen/ATen.h>

#include <composer/composer.h>

namespace {

constexpr int64_t readings = 32;
constexpr int64_t pitches = 4;

struct TonesHparams {
  int64_t size = 1024;
  composer::Sampling sampling;
  composer::SyntheticHparams synthetic;

  void describe(composer::Schema& s) {
    s.field("size", size, "How many tones there are").at_least(1);
    s.mixin(sampling);
    s.mixin(synthetic);
  }
};

class ToneDataset : public composer::Dataset {
 public:
  explicit ToneDataset(const TonesHparams& tones) : Dataset(tones.sampling), size_(tones.size) {}

  std::optional<int64_t> size() const override { return size_; }
  composer::DataShape shape() const override {
    return {.input = {readings}, .num_classes = pitches};
  }

 protected:
  composer::Batch load(std::span<const int64_t> indices, composer::RandomKey key) const override {
    std::vector<double> phases;
    // A draw depends only on the sample and the epoch, so threads and resuming change nothing.
    for (const int64_t index : indices) {
      phases.emplace_back(composer::RandomStream(key.with(index)).uniform() * 2 * M_PI);
    }
    const auto pitch = at::tensor(at::IntArrayRef(indices.data(), indices.size())) % pitches;
    const auto angles = at::outer(pitch + 1, at::arange(readings) * 0.2);
    return {{"input", (angles + at::tensor(phases).unsqueeze(1)).sin().to(at::kFloat)},
            {"target", pitch}};
  }

 private:
  int64_t size_;
};

struct Tones : composer::Factory<Tones, composer::Dataset, TonesHparams> {
  static constexpr composer::PluginInfo info{"tones", "Sine waves of four pitches"};

  static std::shared_ptr<composer::Dataset> build(const TonesHparams& tones,
                                                  const composer::DatasetContext& context) {
    if (!tones.synthetic.use_synthetic) return std::make_shared<ToneDataset>(tones);
    return composer::synthetic_twin(
        tones.synthetic, {.size = tones.size, .data_shape = {readings}, .num_classes = pitches},
        tones.sampling, context);
  }
};

constexpr const char* yaml = R"(
model: {mlp: {hidden_sizes: [64]}}
train_dataset: tones
val_dataset: {tones: {size: 256}}
max_duration: 5ep
train_batch_size: 32
seed: 1
)";

}  // namespace

int main() {
  composer::Registry registry = composer::builtin_registry();
  registry.add<Tones>();
  const composer::RunHparams run = composer::load_run({.text = yaml}, registry).hparams;

  // A benchmark turns use_synthetic on.
  const composer::BenchmarkResult timed = composer::benchmark(run);
  fmt::print("{:.0f} samples/s from a pool of {} bytes\n", timed.samples_per_sec, timed.pool_bytes);

  composer::Trainer trainer(composer::assemble(run));
  trainer.fit();
  return timed.pool_bytes > 0 && trainer.state().eval_scores["eval"]["Accuracy"] > 0.95 ? 0 : 1;
}
