// The algorithms, in a Trainer.
#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include <composer/algorithms/blurpool.h>
#include <composer/algorithms/factorize.h>
#include <composer/algorithms/ghost_batchnorm.h>
#include <composer/algorithms/gyro_dropout.h>
#include <composer/algorithms/low_precision_groupnorm.h>
#include <composer/algorithms/no_op_model.h>
#include <composer/algorithms/progressive_resizing.h>
#include <composer/algorithms/squeeze_excite.h>
#include <composer/algorithms/stochastic_depth.h>
#include <composer/algorithms/weight_standardization.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/hparams/load.h>
#include <composer/hparams/plugin.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/algorithms/surgery_networks.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::surgery_training_test {
namespace {

using Algorithms = std::vector<std::shared_ptr<Algorithm>>;

Network residual_net() {
  return chain(
      {bottlenecks(), torch::nn::Flatten(), torch::nn::Dropout(), torch::nn::Linear(8, 5)});
}

Network sharing_net() {
  const auto shared = conv(4, 4, 3, 2, true);
  return chain(
      {conv(3, 4, 1, 1, true), shared, shared, torch::nn::Flatten(), torch::nn::Linear(16, 5)});
}

/// Epochs of batches of 6, 6 and 2.
TrainerOptions run(Algorithms algorithms, Network (*network)() = convnet, Time duration = 2_ep) {
  TrainerOptions options = toy_run(duration);
  options.model = std::make_shared<Classifier>(network());
  options.train_data = TensorDataset::make(wave({14, 3, 8, 8}), at::arange(14) % 5, {true, false});
  options.val_data = TensorDataset::make(wave({3, 3, 8, 8}, 1), at::arange(3), {false, false});
  options.hparams.train_batch_size = 6;
  options.algorithms = std::move(algorithms);
  return options;
}

std::shared_ptr<Algorithm> blur(bool first = true) {
  return BlurPool::make({.blur_first = first, .min_channels = 3});
}
std::shared_ptr<Algorithm> excite() { return SqueezeExcite::make({0.5, 4}); }

Algorithms stack() {
  return {blur(), excite(), Factorize::make({true, true, 3, 0.75, 5, 2}),
          WeightStandardization::make({1}), GhostBatchNorm::make({4})};
}

Algorithms random_ones(StochasticMethod method) {
  return {StochasticDepth::make(
              {.stochastic_method = method, .drop_rate = 0.6, .drop_warmup = 0.5_dur}),
          GyroDropout::make({.sigma = 8, .tau = 4})};
}

std::shared_ptr<Recorder> listen(TrainerOptions& options) {
  auto recorder = std::make_shared<Recorder>();
  options.loggers = {recorder};
  return recorder;
}

std::string notices_of(TrainerOptions options) {
  const auto recorder = listen(options);
  const Trainer trainer(std::move(options));
  return fmt::to_string(fmt::join(recorder->notices, "\n"));
}

double eval_loss(Trainer& trainer) { return trainer.eval().at("eval").at("CrossEntropy"); }

/// A finished run, on disk.
struct Saved {
  TemporaryFolder folder;
  NamedTensors state;

  explicit Saved(TrainerOptions options) {
    options.callbacks = {CheckpointSaver::make({.folder = folder.path()})};
    Trainer trainer(std::move(options));
    trainer.fit();
    state = trainer.save_state();
  }

  TrainerOptions into(TrainerOptions options, bool weights_only = false) const {
    options.hparams.load.load_path = folder / "latest";
    options.hparams.load.load_weights_only = weights_only;
    return options;
  }
};

struct TwoPasses : Plugin<TwoPasses, Algorithm, NoHparams> {
  static constexpr PluginInfo info{"two_passes", "Checks that a second pass repeats the first"};
  using Plugin::Plugin;

  bool match(Event /*event*/, const State& /*state*/) const override { return false; }
  void apply(Event /*event*/, State& /*state*/) override {}
  void compute_gradients(State& state, const std::function<void()>& compute) override {
    const auto gradients = [&] {
      compute();
      std::vector<at::Tensor> all = state.learners[0].gradients();
      for (at::Tensor& gradient : all) gradient = gradient.flatten();
      return at::cat(all);
    };
    const at::Tensor first = gradients();
    CHECK(gradients().equal(first));
    ++steps;
  }

  int steps = 0;
};

}  // namespace

TEST_CASE("every listed order gives the same names, weights and outputs") {
  Trainer expected(run(stack()));
  const Model& model = *expected.state().model;
  CHECK(model.tensors().contains("4.conv.conv.module0.parametrizations.weight.original"));
  const double loss = eval_loss(expected);

  Algorithms algorithms = stack();
  std::ranges::sort(algorithms);
  do {
    Trainer trainer(run(algorithms));
    CHECK(names_of(trainer.state().model->tensors()) == names_of(model.tensors()));
    CHECK(weights_of(*trainer.state().model).equal(weights_of(model)));
    CHECK(eval_loss(trainer) == loss);
  } while (std::ranges::next_permutation(algorithms).found);
}

TEST_CASE("the new parameters train, and Composer's counts are logged") {
  TrainerOptions options = run(stack());
  const auto log = listen(options);
  Trainer trainer(options);
  trainer.fit();
  const NamedTensors state = trainer.save_state();
  for (const auto& item : trainer.state().model->network().named_parameters()) {
    CHECK(state.at("learners/sgd/0/" + item.key() + "/steps").item<int64_t>() == 6);
  }

  CHECK(log->notices.empty());
  CHECK(log->values("blurpool/num_blurpool_layers") == std::vector{1.0});
  CHECK(log->values("blurpool/num_blurconv_layers") == std::vector{1.0});
  CHECK(log->values("squeeze_excite/num_squeeze_excite_layers") == std::vector{2.0});
  CHECK(log->values("factorize/num_conv2d_replacements") == std::vector{2.0});
  CHECK(log->values("factorize/num_linear_replacements") == std::vector{1.0});
  CHECK(log->values("WeightStandardization/num_weights_standardized") == std::vector{4.0});
  CHECK(log->values("GhostBatchNorm/num_new_modules") == std::vector{1.0});
}

TEST_CASE("the stack trains in mixed precision, with GroupNorm replaced at any of its events") {
  for (const ApplyAt event : {ApplyAt::init, ApplyAt::before_load, ApplyAt::after_load}) {
    TrainerOptions options = run(stack(), convnet, 2_ba);
    options.algorithms.push_back(LowPrecisionGroupNorm::make({event}));
    options.hparams.precision = Precision::amp_bf16;
    const at::Tensor weight = options.model->tensors().at("5.weight");
    Trainer trainer(options);
    CHECK(options.model->network().named_children()["5"]->as<nn::GroupNorm>() == nullptr);
    trainer.fit();
    CHECK(weights_of(*options.model).isfinite().all().item<bool>());
    CHECK(!weight.equal(at::ones({6})));
  }
}

TEST_CASE("surgery that matches nothing says why") {
  const auto why = [](const std::shared_ptr<Algorithm>& algorithm, Network (*network)()) {
    return doctest::String(notices_of(run({algorithm}, network)).c_str());
  };
  using doctest::Contains;
  CHECK(why(BlurPool::make(), sharing_net) == Contains("at least 16 inputs (min_channels)"));
  CHECK(why(SqueezeExcite::make(), convnet) == Contains("at least 128 inputs and outputs"));
  CHECK(why(Factorize::make(), convnet) == Contains("at least 256 wide (min_features)"));
  CHECK(why(WeightStandardization::make({3}), convnet) == Contains("apart from the last 3"));
  CHECK(why(GhostBatchNorm::make(), sharing_net) == Contains("no slot holds a BatchNorm"));
  CHECK(why(GyroDropout::make(), convnet) == Contains("no slot holds a Dropout"));
  CHECK(why(LowPrecisionGroupNorm::make(), convnet) == Contains("no effect: precision is fp32"));
  CHECK(why(StochasticDepth::make(), convnet) == Contains("has no residual block"));
  CHECK(why(StochasticDepth::make({TargetBlocks::basic}), residual_net) ==
        Contains("no residual block is a ResNetBasicBlock"));
}

TEST_CASE("surgery is refused twice over, beside no_op_model, and without slots") {
  CHECK_FAILS(ConfigError, "list it once", Trainer(run({blur(), blur(false)})));
  CHECK_FAILS(ConfigError, "no layers to change", Trainer(run({NoOpModel::make(), excite()})));
  TrainerOptions options = toy_run(1_ba);
  options.algorithms = {GyroDropout::make()};
  CHECK_FAILS(ConfigError, "gyro_dropout changes layers that sit in slots", Trainer(options));
}

TEST_CASE("stochastic depth finds the blocks of the built-in models") {
  const auto blocks = [](std::string_view model, std::string_view target) {
    const TemporaryFolder folder;
    const std::string yaml = fmt::format(
        R"(model: {{{}}}
algorithms: {{stochastic_depth: {{target_layer_name: {}, drop_warmup: 0.5}}}}
train_dataset: {{synthetic: {{total_dataset_size: 2, data_shape: [2, 8, 8], num_classes: 3}}}}
max_duration: 1ba
train_batch_size: 2
output_dir: {}
)",
        model, target, folder.path().string());
    TrainerOptions options = assemble(load<RunHparams>(builtin_registry(), {.text = yaml}).hparams);
    const auto log = listen(options);
    Trainer(options).close();
    return log->values("stochastic_depth/num_stochastic_layers").at(0);
  };
  CHECK(blocks("resnet: {model_name: resnet50, width_per_group: 1}", "ResNetBottleneck") == 16);
  CHECK(blocks("resnet_cifar: {model_name: resnet_20}", "ResNetBottleneck") == 0);
  CHECK(blocks("resnet_cifar: {model_name: resnet_20}", "ResNetBasicBlock") == 9);
  CHECK(blocks("sequential: {layers: "
               "[residual: {layers: [group_norm: {num_groups: 2}]}, flatten, linear]}",
               "ResidualBlock") == 1);
}

TEST_CASE("blocks are skipped at their rates, once for all microbatches") {
  constexpr int64_t batches = 200;
  const auto three_blocks = [] {
    Network network = chain({torch::nn::Flatten(), torch::nn::Linear(192, 5)});
    for (int i = 0; i < 3; ++i) {
      const auto block = std::make_shared<nn::ResidualBlock>(false);
      block->add("norm", norm(5));
      network->push_back(block);
    }
    return network;
  };
  TrainerOptions options =
      run({StochasticDepth::make({.target_layer_name = TargetBlocks::all, .drop_rate = 0.9})},
          three_blocks, {batches, TimeUnit::batch});
  options.val_data = nullptr;
  options.train_data = TensorDataset::make(wave({12, 3, 8, 8}), at::arange(12) % 5);
  options.hparams.grad_accum = {2};
  Trainer(options).fit();
  for (int i = 1; i <= 3; ++i) {
    const std::string counter = fmt::format("{}.norm.num_batches_tracked", i + 1);
    const auto calls = options.model->tensors().at(counter).item<int64_t>();
    CHECK(calls % 2 == 0);
    // Three standard deviations.
    CHECK(std::abs((calls / 2.0 / batches) - (1 - (0.3 * i))) < 0.1);
  }
}

TEST_CASE("the drop rate warms up, in any unit of time") {
  for (const Time warmup : {0.5_dur, 1_ep, 3_ba}) {
    TrainerOptions options =
        run({StochasticDepth::make({.drop_rate = 0.75, .drop_warmup = warmup})}, residual_net);
    const auto log = listen(options);
    Trainer(options).fit();
    CHECK(at::tensor(log->values("stochastic_depth/drop_rate"))
              .allclose(at::tensor({0.0, 0.25, 0.5, 0.75, 0.75, 0.75})));
  }
}

TEST_CASE("stochastic depth and gyro dropout resume exactly, and repeat in a second pass") {
  for (const StochasticMethod method : {StochasticMethod::block, StochasticMethod::sample}) {
    for (const Time duration : {2_ep, 30_sp}) {
      const auto options = [&] { return run(random_ones(method), residual_net, duration); };
      TrainerOptions twice = options();
      const auto two_passes = TwoPasses::make();
      twice.algorithms.push_back(two_passes);
      const at::Tensor straight = trained_weights(twice);
      CHECK(two_passes->steps > 0);
      CHECK(
          !straight.equal(trained_weights(run({random_ones(method)[0]}, residual_net, duration))));
      CHECK(
          !straight.equal(trained_weights(run({random_ones(method)[1]}, residual_net, duration))));

      for (const int steps : {0, 2, 4}) {
        Trainer first(options());
        for (int i = 0; i < steps; ++i) first.step();
        Trainer second(options());
        second.restore_state(first.save_state());
        CHECK(eval_loss(second) == eval_loss(first));
        second.fit();
        CHECK(weights_of(*second.state().model).equal(straight));
      }
    }
  }
}

TEST_CASE("a checkpoint names the surgery that it needs") {
  const Saved saved(run({blur(), GhostBatchNorm::make({4}), GyroDropout::make()}));
  for (const bool weights_only : {false, true}) {
    CHECK_FAILS(ConfigError, "add to algorithms: [ghost_batchnorm: {ghost_batch_size: 4}]",
                Trainer(saved.into(run({blur()}), weights_only)));
    CHECK_FAILS(ConfigError, "[blurpool: {replace_convs: true, replace_maxpools: true, blur_first",
                Trainer(saved.into(run({}), weights_only)));

    TrainerOptions same = saved.into(run({GhostBatchNorm::make({4}), blur()}), weights_only);
    same.hparams.load.load_strict_model_weights = true;
    CHECK(notices_of(same).find("other settings") == std::string::npos);
    CHECK(same.model->tensors().at("4.conv.weight").equal(saved.state.at("model/4.conv.weight")));

    const std::string notices =
        notices_of(saved.into(run({blur(), GhostBatchNorm::make({2})}), weights_only));
    CHECK(notices.c_str() ==
          doctest::Contains("other settings, ghost_batchnorm: {ghost_batch_size: 4}"));
  }
}

TEST_CASE("load_exclude_algorithms loads the weights without the surgery") {
  const Saved saved(run({StochasticDepth::make()}, residual_net));
  TrainerOptions options = saved.into(run({}, residual_net));
  CHECK_FAILS(ConfigError, "[stochastic_depth: {target_layer_name: ResNetBottleneck",
              Trainer(options));
  options = saved.into(run({}, residual_net));
  options.hparams.load.load_exclude_algorithms = {"stochastic_depth"};
  CHECK(
      Trainer(options).state().model->tensors().at("3.bias").equal(saved.state.at("model/3.bias")));
}

TEST_CASE("weights and moments that were saved without surgery find their new places") {
  const Saved saved(run({}));
  for (const bool weights_only : {false, true}) {
    Trainer trainer(saved.into(
        run({excite(), blur(false), WeightStandardization::make(), GhostBatchNorm::make()}),
        weights_only));
    const NamedTensors state = trainer.save_state();
    const std::string moved = "4.conv.conv.parametrizations.weight.original";
    CHECK(state.at("model/" + moved).equal(saved.state.at("model/4.weight")));
    CHECK(state.at("model/4.conv.conv.bias").equal(saved.state.at("model/4.bias")));
    CHECK(state.at("model/1.batchnorm.running_var").equal(saved.state.at("model/1.running_var")));
    CHECK(state.at("learners/sgd/0/" + moved + "/steps").item<int64_t>() == (weights_only ? 0 : 6));
    if (weights_only) continue;
    CHECK(state.at("learners/sgd/0/" + moved + "/momentum_buffer")
              .equal(saved.state.at("learners/sgd/0/4.weight/momentum_buffer")));
  }
}

TEST_CASE("a moved weight is ignored by its old name or its new one, and new surgery is noticed") {
  const Saved saved(run({}));
  for (const char* name : {"4.weight", "4.conv.weight"}) {
    TrainerOptions options = saved.into(run({blur()}));
    options.hparams.load.load_ignore_keys = {name};
    options.hparams.load.load_exclude_algorithms = {"blurpol"};
    const auto recorder = listen(options);
    const NamedTensors state = Trainer(options).save_state();
    CHECK_FALSE(state.at("model/4.conv.weight").equal(saved.state.at("model/4.weight")));
    CHECK(state.at("learners/sgd/0/4.conv.weight/steps").item<int64_t>() == 0);
    const std::string notices = fmt::to_string(fmt::join(recorder->notices, "\n"));
    CHECK(notices.c_str() == doctest::Contains("was trained without blurpool"));
    CHECK(notices.c_str() == doctest::Contains("needs no 'blurpol'"));
  }
}

TEST_CASE("a failure names the algorithm that had reshaped the inputs") {
  CHECK_FAILS(Error, "progressive_resizing had made the inputs [6, 3, 8, 8] into [6, 3, 4, 4]",
              Trainer(run({ProgressiveResizing::make()}, sharing_net)).fit());
}

TEST_CASE("a shared layer's weights load under each of its new names") {
  const Saved saved(run({}, sharing_net));
  TrainerOptions options = saved.into(run({WeightStandardization::make()}, sharing_net), true);
  options.hparams.load.load_strict_model_weights = true;
  CHECK(Trainer(options)
            .state()
            .model->tensors()
            .at("2.parametrizations.weight.original")
            .equal(saved.state.at("model/1.weight")));
}

}  // namespace composer::test::surgery_training_test
