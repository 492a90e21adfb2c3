
#include <composer/composer.h>
#include <composer/data/detail/loader.h>

#include <tests/parallel/runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::agreement_test {
namespace {

struct Counter : Metric {
  std::string name() const override { return "Count"; }
  at::Tensor tally(const Outputs& /*outputs*/, const Batch& batch) const override {
    return at::scalar_tensor(batch.samples(), at::kLong);
  }
  at::Tensor compute(const at::Tensor& tally) const override { return tally; }
};

TrainerOptions toy_run_on(const Group& group, Time duration) {
  TrainerOptions options = toy_run(duration);
  options.process_group = group;
  return options;
}

}  // namespace

TEST_CASE("the ranks' shares of an epoch are disjoint and complete, in a new order each time") {
  const at::Tensor ids = at::arange(11);
  const auto read = [&](int64_t epoch, int ranks) {
    std::vector<std::unique_ptr<detail::Loader>> loaders;
    for (int rank = 0; rank < ranks; ++rank) {
      loaders.push_back(std::make_unique<detail::Loader>(
          TensorDataset::make(ids, ids),
          detail::LoaderOptions{.batch_size = 5, .rank = rank, .ranks = ranks}));
      loaders.back()->seek({.epoch = epoch});
    }
    std::vector<at::Tensor> parts;
    while (!loaders.front()->exhausted()) {
      for (const auto& loader : loaders) {
        const Batch batch = loader->next();
        parts.push_back(batch[0].narrow(0, 0, loader->share().size()));
      }
    }
    for (const auto& loader : loaders) CHECK(loader->exhausted());
    return at::cat(parts);
  };
  for (const int64_t epoch : {0, 1, 2}) {
    CHECK(std::get<0>(read(epoch, 2).sort()).equal(ids));
    CHECK(!read(epoch, 2).equal(read(epoch + 1, 2)));
    for (const int ranks : {2, 3, 8}) CHECK(read(epoch, ranks).equal(read(epoch, 1)));
  }
}

TEST_CASE("evaluation counts each sample once") {
  for (const int ranks : {2, 4, 8}) {
    on_ranks(ranks, [](const Group& group) {
      // The model repeats its input, which is right three times out of five.
      const at::Tensor logits =
          at::one_hot(at::tensor({0, 1, 0, 1, 0}).to(at::kLong), 2).to(at::kFloat);
      const auto data = TensorDataset::make(logits, at::zeros({5}, at::kLong));
      for (const int64_t batch_size : {1, 3, 8}) {
        Trainer trainer({.model = std::make_shared<Classifier>(torch::nn::Identity()),
                         .evaluators = {{data, {}, {std::make_shared<Counter>()}}},
                         .process_group = group,
                         .hparams = {.eval_batch_size = batch_size}});
        const Scores scores = trainer.eval().at("eval");
        CHECK(scores.at("Count") == 5);
        CHECK(scores.at("Accuracy") == doctest::Approx(0.6));
      }
    });
  }
}

TEST_CASE("the ranks stop, pause and keep time together") {
  on_ranks(3, [](const Group& group) {
    for (const Event event : {Event::after_forward, Event::batch_end, Event::epoch_end}) {
      for (const bool pause : {false, true}) {
        CAPTURE(name_of(event));
        TrainerOptions options = toy_run_on(group, 4_ep);
        bool ended = false;
        options.callbacks = {on(event,
                                [&](State& state) {
                                  if (group->rank() != 2 || state.timestamp.batch < 2) return;
                                  (pause ? state.pause_requested : state.stop_requested) = true;
                                }),
                             on(Event::fit_end, [&](State& /*state*/) { ended = true; })};
        Trainer trainer(options);
        trainer.fit();
        const Timestamp& time = trainer.state().timestamp;
        CHECK(time.batch == (event == Event::batch_end ? 2 : 3));
        CHECK(ended == !pause);
        CHECK(is_same_on_all_ranks(at::scalar_tensor(time.total_seconds, at::kDouble), *group));
      }
    }
  });
}

TEST_CASE("ranks with different runs are refused, on every rank") {
  on_ranks(2, [](const Group& group) {
    const auto refused = [&](const char* text, const std::function<void(TrainerOptions&)>& change) {
      TrainerOptions options = toy_run_on(group, 1_ep);
      if (group->rank() == 1) change(options);
      CHECK_FAILS(ConfigError, text, Trainer(options));
    };
    refused("ranks 0 and 1 differ in max_duration (1ep and 2ep)",
            [](TrainerOptions& run) { run.hparams.max_duration = 2_ep; });
    // One would have four batches, and the other three.
    refused("the samples to train on (12 and 16)",
            [](TrainerOptions& run) { run.train_data = toy_data(16); });
    refused("the algorithms ([] and [sam])",
            [](TrainerOptions& run) { run.algorithms = {SAM::make()}; });
    refused("the optimizer", [](TrainerOptions& run) { run.optimizer = SGD::with({.lr = 1}); });
    refused("the model's 0.bias", [](TrainerOptions& run) {
      run.model = std::make_shared<Classifier>(torch::nn::Linear(3, 3));
    });

    TrainerOptions tiny = toy_run_on(group, 1_ep);
    tiny.hparams.train_batch_size = 1;
    CHECK_FAILS(ConfigError, "use fewer ranks", Trainer(tiny));

    TrainerOptions own_loader = toy_run_on(group, 1_ep);
    own_loader.hparams.dataloader.num_workers = group->rank();
    CHECK(is_same_on_all_ranks(trained_weights(own_loader), *group));
  });
}

TEST_CASE("Composer's ZeRO stage is a sharding stage") {
  const auto load_with = [](const std::string& more) {
    const std::string yaml =
        "model: mlp\ntrain_dataset: {mnist: {use_synthetic: true}}\n"
        "max_duration: 1ba\ntrain_batch_size: 2\n";
    return load<RunHparams>(builtin_registry(), {.text = yaml + more}).hparams;
  };
  const std::string zero = "deepspeed_config: {zero_optimization: {stage: 2}}\n";
  CHECK(assemble(load_with(zero)).hparams.sharding == ShardingHparams{.stage = 2});
  CHECK(assemble(load_with("sharding: {}")).hparams.sharding == ShardingHparams{.stage = 1});
  CHECK_FAILS(ConfigError, "says the same as sharding", load_with(zero + "sharding: {stage: 1}"));
  CHECK_FAILS(ConfigError, "use the top-level precision",
              load_with("deepspeed_config: {fp16: {enabled: true}}"));
}

}  // namespace composer::test::agreement_test
