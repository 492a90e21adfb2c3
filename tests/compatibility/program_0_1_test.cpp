// A program as a user of release 0.1 would write it: it implements every interface of a plugin, and
// calls the Trainer in every way. This file must compile and pass for good. Never edit it.
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <torch/nn.h>

#include <composer/cli/run_cli.h>
#include <composer/composer.h>

#include <tests/support/test.h>

namespace program_0_1 {
namespace {

using namespace composer::literals;
using composer::Batch;
using composer::Event;
using composer::NamedTensors;
using composer::NoHparams;
using composer::Outputs;
using composer::PluginInfo;
using composer::State;

struct LineHparams {
  double slope = 1;
  composer::Sampling sampling;
  composer::SyntheticHparams synthetic;

  void describe(composer::Schema& s) {
    s.field("slope", slope, "Of the line").at_least(0).above(-1).at_most(9).below(10).required();
    s.mixin(sampling);
    s.mixin(synthetic);
    s.check(slope != 5, "slope", "must not be 5");
  }
};

/// Four samples, each with an input of 1 and the slope for its target.
struct LineData : composer::Dataset {
  double slope;

  explicit LineData(const LineHparams& line) : Dataset(line.sampling), slope(line.slope) {}
  std::optional<int64_t> size() const override { return 4; }
  composer::DataShape shape() const override { return {.input = {1}, .num_targets = 1}; }
  bool in_memory() const override { return true; }
  std::span<const std::string> class_names() const override { return {}; }
  composer::Conventions conventions() const override { return {{"unit", {"metre"}}}; }
  std::optional<std::string> sample_name(int64_t index) const override {
    return std::to_string(index);
  }
  std::string summary() const override { return {}; }
  std::optional<std::string> take_skip_report() override { return std::nullopt; }
  void use_vocabulary(int64_t /*size*/) override {}
  void use_features(const composer::FeatureLayout& /*features*/) override {}
  std::function<int64_t(int64_t)> shuffled_order(composer::RandomKey key) const override {
    return Dataset::shuffled_order(key);
  }
  Batch load(std::span<const int64_t> indices, composer::RandomKey /*key*/) const override {
    const at::Tensor inputs = torch::ones({std::ssize(indices), 1});
    return {{"input", inputs}, {"target", inputs * slope}};
  }
};

struct Line : composer::Factory<Line, composer::Dataset, LineHparams> {
  static constexpr PluginInfo info{"line", "Points on a line"};
  static std::shared_ptr<composer::Dataset> build(const LineHparams& line,
                                                  const composer::DatasetContext& /*context*/) {
    return std::make_shared<LineData>(line);
  }
};

/// Multiplies by one weight, which starts at 0.
struct Gain : composer::nn::Layer {
  at::Tensor weight = register_parameter("weight", torch::zeros({1}));
  composer::nn::Slot& after = add_slot("after", torch::nn::Identity());
  at::Tensor forward(const at::Tensor& input) override { return after(input * weight); }
};

struct Mean : composer::Metric {
  std::string name() const override { return "Mean"; }
  at::Tensor tally(const Outputs& outputs, const Batch& /*batch*/) const override {
    return torch::stack({outputs["y"].sum(), torch::ones_like(outputs["y"]).sum()});
  }
  at::Tensor merge(const at::Tensor& a, const at::Tensor& b) const override { return a + b; }
  at::Tensor compute(const at::Tensor& tally) const override { return tally[0] / tally[1]; }
};

struct GainModel : composer::Model {
  std::shared_ptr<Gain> gain;

  explicit GainModel(const std::shared_ptr<Gain>& layer) : Model(layer), gain(layer) {}
  Outputs forward(const Batch& batch) override { return {{"y", gain->forward(batch["input"])}}; }
  Outputs predict(const Batch& batch) override { return forward(batch); }
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"total", (outputs["y"] - batch[1]).square().mean() / 2}};
  }
  NamedTensors loss_weights(const Batch& /*batch*/) const override { return {}; }
  at::Tensor sample_losses(const Outputs& outputs, const Batch& batch) override {
    return Model::sample_losses(outputs, batch);
  }
  bool loss_couples_samples() const override { return false; }
  bool capturable() const override { return false; }
  composer::Metrics metrics() const override { return {std::make_shared<Mean>()}; }
  std::optional<int64_t> vocab_size() const override { return std::nullopt; }
  std::shared_ptr<const composer::FeatureLayout> features() const override { return nullptr; }
  bool is_pretrained() const override { return false; }
  std::optional<double> flops(const Batch& batch) const override { return 3 * batch.samples(); }
};

struct OneWeight : composer::Factory<OneWeight, composer::Model, NoHparams> {
  static constexpr PluginInfo info{"one_weight", "A line through the origin"};
  static std::shared_ptr<composer::Model> build(const NoHparams& /*hparams*/,
                                                const composer::DataShape& /*data*/) {
    return std::make_shared<GainModel>(std::make_shared<Gain>());
  }
};

struct Descent : composer::Plugin<Descent, composer::Optimizer, NoHparams> {
  static constexpr PluginInfo info{"descent", "Follows the gradient at a rate of 1"};
  using Plugin::Plugin;
  composer::Grouping groups;

  std::string_view class_name() const override { return "Descent"; }
  composer::Rates rates() const override { return {.lr = 1, .initial_lr = 1}; }
  const composer::Grouping& grouping() const override { return groups; }
  std::vector<std::string> moment_names() const override { return {}; }
  void update(std::span<composer::Parameter* const> parameters,
              const composer::Rates& now) const override {
    for (composer::Parameter* parameter : parameters)
      parameter->value.sub_(parameter->value.grad() * now.lr);
  }
};

struct Half : composer::Plugin<Half, composer::Scheduler, NoHparams> {
  static constexpr PluginInfo info{"half", "Halves the rate"};
  using Plugin::Plugin;
  double multiplier(const composer::Timestamp& /*now*/,
                    const composer::Timeline& /*timeline*/) const override {
    return 0.5;
  }
};

struct Twice : composer::Plugin<Twice, composer::Algorithm, NoHparams> {
  static constexpr PluginInfo info{"twice", "Doubles the targets"};
  using Plugin::Plugin;

  bool match(Event event, const State& /*state*/) const override {
    return event == Event::after_dataloader;
  }
  void apply(Event /*event*/, State& state) override {
    state.batch.set("target", state.batch["target"] * 2);
  }
  int priority() const override { return 1; }
  void compute_gradients(State& /*state*/, const std::function<void()>& compute) override {
    compute();
  }
  bool capturable(const State& /*state*/) const override { return false; }
  composer::SampleTransform sample_transform(const composer::DataShape& /*data*/) const override {
    return nullptr;
  }
  std::optional<std::string> surgery() const override { return std::nullopt; }
  std::optional<std::string> conflict_with(const Algorithm& /*other*/) const override {
    return std::nullopt;
  }
};

struct Counter : composer::Plugin<Counter, composer::Callback, NoHparams> {
  static constexpr PluginInfo info{"counter", "Counts batches"};
  using Plugin::Plugin;
  at::Tensor count = torch::zeros({});

  void on(Event event, State& state) override {
    if (event == Event::batch_end) state.log("count", count.add_(1));
  }
  bool capturable(const State& /*state*/) const override { return false; }
  void between_steps(State& /*state*/, const composer::Boundary& /*boundary*/) override {}
  void close(State& /*state*/) override {}
  void post_close() override {}
  NamedTensors save_state() const override { return {{"count", count}}; }
  void restore_state(const NamedTensors& saved) override {
    count.copy_(composer::saved_tensor(saved, "count"));
  }
};

struct Latest : composer::Plugin<Latest, composer::Logger, NoHparams> {
  static constexpr PluginInfo info{"latest", "Keeps each key's last value"};
  using Plugin::Plugin;
  std::map<std::string, double> values;

  void write(const composer::Record& record) override {
    for (const composer::LogEntry& entry : record.entries) values[entry.key] = entry.value.read();
  }
  void write_image(const composer::Image& /*image*/, const composer::Timestamp& /*time*/) override {
  }
  void flush() override {}
  void notice(std::string_view /*text*/) override {}
  void failure(std::string_view /*text*/) override {}
};

void add_plugins(composer::Registry& registry) {
  registry.add<Line>();
  registry.add<OneWeight>();
  registry.add<Descent>();
  registry.add<Half>();
  registry.add<Twice>();
  registry.add<Counter>();
  registry.add<Latest>();
}

composer::TrainerOptions options_for(composer::Time duration) {
  return {.model = OneWeight::make(),
          .train_data = Line::make({.slope = 4}),
          .val_data = Line::make(),
          .optimizer = Descent::with(),
          .schedulers = {Half::make()},
          .algorithms = {Twice::make()},
          .callbacks = {Counter::make()},
          .device = at::kCPU,
          .hparams = {.max_duration = duration, .train_batch_size = 2, .seed = 1}};
}

/// Each step halves the distance to twice the slope.
double weight_after(int steps) { return 8 * (1 - std::pow(0.5, steps)); }

double weight_of(const composer::Trainer& trainer) {
  return trainer.state().model->tensors().at("weight").item<double>();
}

constexpr const char* yaml = R"(
model: one_weight
train_dataset: {line: {slope: 1}}
optimizers: descent
schedulers: half
algorithms: twice
callbacks: counter
loggers: latest
device: cpu
max_duration: 3ba
train_batch_size: 2
progress_bar: false
log_to_console: false
)";

}  // namespace

TEST_CASE("a Trainer steps, stops, fits, evaluates and predicts") {
  composer::configure_process({.num_threads = 1});
  composer::TrainerOptions options = options_for(2_ep);
  const auto log = Latest::make();
  options.loggers = {log};
  composer::Trainer trainer(options);
  CHECK(trainer.step());
  CHECK(weight_of(trainer) == weight_after(1));
  trainer.request_pause();
  trainer.fit();
  trainer.request_stop();
  trainer.fit();
  trainer.fit();
  CHECK(trainer.state().timestamp.batch == 4);
  CHECK(trainer.state().elapsed_fraction() == 1);
  CHECK(log->values.at("count") == 4);
  CHECK(trainer.state().eval_scores["eval"]["Mean"] == weight_after(4));
  CHECK(trainer.eval()["eval"]["Mean"] == weight_after(4));
  CHECK(trainer.predict(Line::make()).at("y").sum().item<double>() == 4 * weight_after(4));
  int64_t samples = 0;
  trainer.predict(Line::make(), [&](const Batch& batch, const Outputs& /*outputs*/) {
    samples += batch.samples();
    return true;
  });
  CHECK(samples == 4);
  trainer.close();
}

TEST_CASE("a run goes on from memory, from a checkpoint and from a file of weights") {
  const composer::test::TemporaryFolder folder;
  composer::TrainerOptions options = options_for(3_ba);
  options.callbacks.push_back(composer::CheckpointSaver::make({.folder = folder.path()}));
  composer::Trainer first(options);
  first.fit();

  composer::Trainer copy(options_for(5_ba));
  copy.restore_state(composer::Trainer(options_for(5_ba)).save_state());
  copy.fit();
  CHECK(weight_of(copy) == weight_after(5));

  options = options_for(5_ba);
  const auto log = composer::InMemoryLogger::make();
  options.loggers = {log};
  options.hparams.load.load_path = folder.path();
  composer::Trainer resumed(options);
  resumed.fit();
  CHECK(weight_of(resumed) == weight_after(5));
  CHECK(log->values("count") == std::vector<double>{4, 5});

  composer::write_safetensors(folder / "w.safetensors", first.state().model->save_state());
  const auto model = OneWeight::make();
  composer::load_weights(*model, folder / "w.safetensors");
  CHECK(model->tensors().at("weight").equal(
      composer::read_safetensors(folder / "w.safetensors").at("weight")));
}

TEST_CASE("YAML names the program's plugins, in the program and in its own command") {
  composer::Registry registry = composer::builtin_registry();
  add_plugins(registry);
  const auto [run, notices] =
      composer::load_run({.text = yaml, .arguments = {"--slope", "4"}}, registry);
  CHECK(notices.empty());
  CHECK(run.train_dataset.find<LineHparams>()->slope == 4);
  composer::configure_process_for(run);
  composer::Trainer trainer(composer::assemble(run));
  trainer.fit();
  CHECK(weight_of(trainer) == weight_after(3));

  const std::string dumped = composer::dump(run);
  CHECK(composer::dump(composer::load<composer::RunHparams>(registry, {.text = dumped}).hparams) ==
        dumped);
  CHECK_THROWS_AS(Line::make({.slope = 5}), composer::ConfigError);

  const composer::test::TemporaryFolder folder;
  const std::string file = folder.write("run.yaml", yaml);
  const std::vector<const char*> words{"mine", "-f", file.c_str(), "--validate"};
  CHECK(composer::run_cli(static_cast<int>(words.size()), words.data(), registry) == 0);
}

}  // namespace program_0_1
