// The single process that these compare with is itself compared with PyTorch, in tests/parity.

#include <composer/composer.h>

#include <tests/parallel/runs.h>
#include <tests/run/plugin_settings.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::equivalence_test {
namespace {

using Maker = std::function<TrainerOptions()>;

void check_same(const Trained& together, const Trained& alone, ProcessGroup& group,
                double tolerance = 2e-6) {
  CHECK(distance(together.weights, alone.weights) < tolerance);
  CHECK(distance(together.scores, alone.scores) < tolerance);
  CHECK(together.samples == alone.samples);
  CHECK(is_same_on_all_ranks(together.weights, group));
  if (group.rank() != 0) return;
  CHECK(distance(at::tensor(together.losses), at::tensor(alone.losses)) < tolerance);
  if (alone.accuracies.empty()) return;
  CHECK(distance(at::tensor(together.accuracies), at::tensor(alone.accuracies)) < tolerance);
}

void check_every_stage(const Maker& make, const Group& group, double tolerance = 2e-6) {
  const Trained alone = train(make());
  for (const int stage : {0, 1, 2, 3}) {
    CAPTURE(stage);
    check_same(train(sharded(make(), group, stage)), alone, *group, tolerance);
  }
}

void check_variant(const std::string& name, const Group& group,
                   const std::function<void(TrainerOptions&)>& change, double tolerance = 2e-6) {
  CAPTURE(name);
  const auto make = [&] {
    TrainerOptions options = awkward_run();
    change(options);
    return options;
  };
  check_every_stage(make, group, tolerance);
}

TrainerOptions from_yaml(const std::string& yaml) {
  static const Registry registry = builtin_registry();
  TrainerOptions options = assemble(
      load<RunHparams>(registry, {.text = yaml, .arguments = {"--run_name", "run"}}).hparams);
  options.loggers.clear();
  return options;
}

class Counting : public Dataset {
 public:
  Counting() : Dataset({.shuffle = false, .drop_last = false}) {}
  std::optional<int64_t> size() const override { return std::nullopt; }

 private:
  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    const at::Tensor all = at::tensor(std::vector(indices.begin(), indices.end()));
    const at::Tensor rows = all.masked_select(all < 9);
    return {{"input", (rows.unsqueeze(1) * at::arange(1, 4)).to(at::kFloat).sin()},
            {"target", rows % 3}};
  }
};

}  // namespace

TEST_CASE("every stage on 2, 3 and 4 ranks gives the update of one process") {
  for (const int ranks : {2, 3, 4}) {
    on_ranks(ranks, [](const Group& group) {
      check_every_stage(awkward_run, group);
      // Ranks then have different numbers of microbatches.
      check_variant("microbatches", group, [](TrainerOptions& run) {
        run.hparams.device_train_microbatch_size = CountOrAuto{2};
        run.hparams.device_eval_microbatch_size = 2;
      });
      check_variant("recompute", group, [](TrainerOptions& run) {
        run.hparams.recompute.emplace();
        run.hparams.grad_accum = CountOrAuto{2};
      });
      if (group->size() != 4) return;
      for (const int stage : {1, 2, 3}) {
        CAPTURE(stage);
        check_same(train(sharded(awkward_run(), group, stage, /*degree=*/2)), train(awkward_run()),
                   *group);
      }
      CHECK_FAILS(ConfigError, "3 does not divide the 4 ranks",
                  Trainer(sharded(awkward_run(), group, 1, /*degree=*/3)));
    });
  }
}

TEST_CASE("what reads gradients or weights gives the result of one process at every stage") {
  on_ranks(3, [](const Group& group) {
    const auto with = [&](const std::string& name, const auto& make) {
      check_variant(name, group, [&](TrainerOptions& run) { run.algorithms = {make()}; });
    };
    with("sam", [] { return SAM::make(); });
    with("ema", [] { return EMA::make({.half_life = 2_ba}); });
    with("swa",
         [] { return SWA::make({.swa_start = 1_ba, .swa_end = 4_ba, .update_interval = 1_ba}); });
    with("freezing", [] { return LayerFreezing::make({.freeze_start = 0}); });
    for (const auto type : {ClippingType::norm, ClippingType::value, ClippingType::adaptive}) {
      with("clipping", [=] { return GradientClipping::make({type, 0.05}); });
    }
    // These two divide by a gradient's size, and so magnify its rounding.
    check_variant("adamw", group, [](TrainerOptions& run) { run.optimizer = AdamW::with(); }, 2e-5);
    check_variant("muon", group, [](TrainerOptions& run) { run.optimizer = Muon::with(); }, 2e-5);
  });
}

TEST_CASE("a rank's initial weights give way to those of rank 0") {
  on_ranks(2, [](const Group& group) {
    TrainerOptions options = sharded(awkward_run(), group, 0);
    torch::manual_seed(group->rank());
    if (group->rank() > 0)
      options.model = std::make_shared<Classifier>(std::make_shared<AwkwardNet>());
    check_same(train(options), train(awkward_run()), *group);
  });
}

TEST_CASE("plain modules, streams and tensors larger than a bucket are shared like any other") {
  on_ranks(3, [](const Group& group) {
    const auto streamed = [] {
      TrainerOptions options = toy_run(2_ep);
      options.train_data = std::make_shared<Counting>();
      return options;
    };
    for (const int stage : {0, 1, 2}) {
      check_same(train(sharded(streamed(), group, stage)), train(streamed()), *group);
    }
    CHECK_FAILS(ConfigError, "none in slots", Trainer(sharded(streamed(), group, 3)));

    check_every_stage(
        [] {
          return from_yaml(
              "model: {mlp: {hidden_sizes: [1201, 1100, 40]}}\nseed: 1\nmax_duration: 2ba\n"
              "train_dataset: {synthetic: "
              "{total_dataset_size: 16, data_shape: [5], num_classes: 3}}\n"
              "train_batch_size: 8\ngrad_accum: 2");
        },
        group);
  });
}

TEST_CASE("synchronised BatchNorm gives the update of one process") {
  on_ranks(3, [](const Group& group) {
    for (const char* more : {"", "fast_paths: false", "recompute: {}"}) {
      CAPTURE(std::string(more));
      // The last batch has two samples.
      const std::string yaml = fmt::format(
          "model: {{sequential: {{layers: ["
          "conv2d: {{out_channels: 8, kernel_size: 3}}, batch_norm, relu, "
          "residual: {{layers: [conv2d: {{out_channels: 8, kernel_size: 1}}, batch_norm]}}, "
          "flatten, linear: {{out_features: 4}}, tanh, linear]}}}}\n"
          "train_dataset: {{synthetic: {{total_dataset_size: 16, data_shape: [3, 6, 6], "
          "num_classes: 3, drop_last: false}}}}\n"
          "train_batch_size: 7\nmax_duration: 2ep\nseed: 1\nsync_batchnorm: true\n{}",
          more);
      check_every_stage([&] { return from_yaml(yaml); }, group, 2e-5);
    }
  });
}

TEST_CASE("a synchronised BatchNorm that only another rank calls still learns its statistics") {
  struct Detour : nn::Layer {
    nn::Slot& norm = add_slot("norm", std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{2}));
    nn::Slot& head = add_slot("head", AwkwardNet::linear(2, 2));
    at::Tensor forward(const at::Tensor& x) override {
      return head(x.min().item<float>() > 0 ? norm(x) : x);
    }
  };
  on_ranks(2, [](const Group& group) {
    const at::Tensor inputs = at::tensor({0.F, 0.F, 0.F, 0.F, 1.F, 2.F, 3.F, 8.F}).view({4, 2});
    TrainerOptions options = sharded(toy_run(1_ba), group, 0);
    options.model = std::make_shared<Classifier>(std::make_shared<Detour>());
    options.train_data = TensorDataset::make(inputs, at::zeros({4}, at::kLong), {.shuffle = false});
    options.hparams.sync_batchnorm = true;
    Trainer(options).fit();
    // A tenth of the way to the means 2 and 5, and to the variances 2 and 18.
    const NamedTensors trained = options.model->save_state();
    CHECK(trained.at("norm.running_mean").allclose(at::tensor({0.2F, 0.5F})));
    CHECK(trained.at("norm.running_var").allclose(at::tensor({1.1F, 2.7F})));
  });
}

TEST_CASE("at stage 3, a loss that goes around a slot's result is an error") {
  struct Leaky : nn::Linear {
    using Linear::Linear;
    at::Tensor forward(const at::Tensor& x) override {
      at::Tensor output = Linear::forward(x);
      penalty = weight.t().square().sum();
      return output;
    }
    at::Tensor penalty;
  };
  on_ranks(2, [](const Group& group) {
    const auto leaky = std::make_shared<Leaky>(nn::LinearOptions{3, 3});
    const auto network = std::make_shared<nn::Sequential>();
    network->push_back(leaky);
    TrainerOptions options = sharded(toy_run(1_ba), group, 3);
    options.model = std::make_shared<Classifier>(network);
    options.callbacks = {on(Event::after_loss, [&](State& state) {
      state.loss_terms.begin()->second += leaky->penalty;
    })};
    CHECK_FAILS(Error, "modified by an inplace operation", Trainer(options).fit());
  });
}

TEST_CASE("with every algorithm, stage 3 gives the update of stage 0") {
  on_ranks(2, [](const Group& group) {
    const Registry registry = builtin_registry();
    const std::vector<PluginInfo> algorithms = registry.plugins(Algorithm::kind);
    REQUIRE_FALSE(algorithms.empty());
    for (const PluginInfo& info : algorithms) {
      CAPTURE(info.name);
      std::string yaml = is_for_text(info.name) ? text_run_yaml(true) : small_run_yaml(true);
      yaml += fmt::format("algorithms: [{}]\nsync_batchnorm: {}", plugin_yaml(info.name),
                          info.name != "ghost_batchnorm");
      // Its network has no slots.
      const int stage = info.name == "no_op_model" ? 2 : 3;
      check_same(train(sharded(from_yaml(yaml), group, stage)),
                 train(sharded(from_yaml(yaml), group, 0)), *group, 2e-5);
    }
  });
}

TEST_CASE("each image classifier trains at stage 3 as at stage 0") {
  on_ranks(2, [](const Group& group) {
    for (const char* model : {"mnist_classifier: {}", "resnet_cifar: {model_name: resnet_9}",
                              "resnet: {model_name: resnet18}", "efficientnetb0: {}",
                              "vit_small_patch16: {image_size: 32}"}) {
      CAPTURE(std::string(model));
      const std::string yaml = fmt::format(
          "model: {{{}}}\ntrain_batch_size: 4\nmax_duration: 1ba\nseed: 1\ntrain_dataset: "
          "{{synthetic: {{total_dataset_size: 4, data_shape: [3, 32, 32], num_classes: 3}}}}",
          model);
      check_same(train(sharded(from_yaml(yaml), group, 3)),
                 train(sharded(from_yaml(yaml), group, 0)), *group);
    }
  });
}

}  // namespace composer::test::equivalence_test
