#include <limits>
#include <utility>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/mixup.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/selective_backprop.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/data/tensor_dataset.h>
#include <composer/embedding/collection.h>
#include <composer/metrics/tasks.h>
#include <composer/nn/layer.h>
#include <composer/trainer/trainer.h>

#include <tests/recommenders/bag_model.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::training_test {
namespace {

const TableOptimizer adagrad{.adagrad = TableAdagrad{.lr = 0.1, .eps = 1e-3}};

at::Tensor weights_of(const BagModel& model) {
  return at::cat({model.tables->table("user").weight().flatten(),
                  model.tables->table("item").weight().flatten(), model.head.detach()});
}

template <class Change>
at::Tensor trained(const Change& change) {
  const auto model = std::make_shared<BagModel>(two_tables(adagrad));
  TrainerOptions options = bag_run(model);
  change(options);
  Trainer(std::move(options)).fit();
  return weights_of(*model);
}

at::Tensor trained() {
  return trained([](TrainerOptions& /*options*/) {});
}

TEST_CASE("each table follows its own rule and schedule, as autograd's dense gradients do") {
  EmbeddingsHparams hparams = two_tables(adagrad);
  hparams.tables[0].optimizer = {
      .sgd = TableSgd{},
      .learning_rate = LearningRate{.piecewise_constant = PiecewiseConstant{{1}, {0.5, 0.2}}}};
  const auto model = std::make_shared<BagModel>(hparams);
  Trainer trainer(bag_run(model));

  const at::Tensor user = model->tables->table("user").weight().clone().requires_grad_();
  const at::Tensor item = model->tables->table("item").weight().clone().requires_grad_();
  const at::Tensor head = model->head.detach().clone().requires_grad_();
  const at::Tensor squares = at::zeros_like(item);
  for (int64_t step = 0; step < 3; ++step) {
    const Batch batch = bag_samples(hparams, 48).slice(step * 16, (step + 1) * 16);
    const auto pooled = [&](const at::Tensor& table, const char* name, int64_t mode) {
      const JaggedTensor bags = batch.keyed_jagged("sparse")[name];
      return std::get<0>(
          at::embedding_bag(table, bags.values(), bags.offsets().slice(0, 0, -1), false, mode));
    };
    const at::Tensor both = at::cat({pooled(user, "user", 0), pooled(item, "item", 1)}, 1);
    at::mse_loss(both.mv(head), batch["labels"]).backward();
    const at::NoGradGuard no_grad;
    squares.add_(item.grad().square());
    user.sub_(user.grad(), step == 0 ? 0.5 : 0.2);
    item.sub_(item.grad() / (squares.sqrt() + 1e-3), 0.1);
    head.sub_(head.grad(), 0.1);
    for (const at::Tensor& tensor : {user, item, head}) tensor.grad().zero_();
  }
  trainer.fit();
  CHECK(weights_of(*model).allclose(at::cat({user.flatten(), item.flatten(), head}), 1e-4, 1e-6));
}

TEST_CASE("tables are updated once a batch, whatever computes its gradients") {
  const at::Tensor plain = trained();
  CHECK(trained([](TrainerOptions& run) {
          run.hparams.device_train_microbatch_size = CountOrAuto{.count = 5};
        }).allclose(plain, 1e-4, 1e-6));
  // SAM computes them twice, here at next to the same weights.
  CHECK(trained([](TrainerOptions& run) {
          run.algorithms = {SAM::make({.rho = 1e-9})};
        }).allclose(plain, 1e-4, 1e-6));
}

TEST_CASE("evaluation, and passes that ran out of memory, leave no trace in the tables") {
  const at::Tensor plain = trained([](TrainerOptions& run) {
    run.hparams.device_train_microbatch_size = CountOrAuto{.count = 4};
  });
  CHECK(trained([](TrainerOptions& run) {
          run.hparams.device_train_microbatch_size = CountOrAuto{.automatic = true};
          run.callbacks = {on(Event::after_backward, [](const State& state) {
            if (state.batch.samples() > 4) throw OutOfMemoryError("too many");
          })};
          run.val_data = run.train_data;
          run.hparams.eval_interval = 1_ba;
        }).equal(plain));
}

TEST_CASE("a step that has failed is repeated without its first gradients") {
  const auto model = std::make_shared<BagModel>(two_tables(adagrad));
  TrainerOptions options = bag_run(model);
  int calls = 0;
  options.callbacks = {on(Event::after_train_batch, [&](const State& /*state*/) {
    if (++calls == 2) throw Error("once");
  })};
  Trainer trainer(std::move(options));
  CHECK_FAILS(Error, "once", trainer.fit());
  trainer.fit();
  CHECK(weights_of(*model).equal(trained()));
}

TEST_CASE("tables learn only from the samples that an algorithm selects, and are not mixed") {
  std::vector<KeyedJaggedTensor> features;
  std::vector<at::Tensor> labels;
  const at::Tensor selected = trained([&](TrainerOptions& run) {
    run.algorithms = {SelectiveBackprop::make(
        {.start = 0, .end = 1, .keep = 0.5, .scale_factor = 1, .interrupt = 0})};
    run.callbacks = {on(Event::before_forward, [&](const State& state) {
      features.push_back(state.batch.keyed_jagged("sparse"));
      labels.push_back(state.batch["labels"]);
    })};
  });
  CHECK(trained([&](TrainerOptions& run) {
          run.train_data = std::make_shared<TensorDataset>(
              Batch{{"sparse", KeyedJaggedTensor::concat_samples(features)},
                    {"labels", at::cat(labels)}},
              Sampling{.shuffle = false});
          run.hparams.train_batch_size = 8;
        }).equal(selected));

  const auto mix = [](TrainerOptions& run) { run.algorithms = {MixUp::make()}; };
  CHECK_FAILS(ConfigError, "mixup cannot mix the ids in the batch field 'sparse'", trained(mix));
}

TEST_CASE("the loss scale does not reach the tables") {
  const auto moved = [](Precision precision) {
    const auto model = std::make_shared<BagModel>(two_tables({.sgd = TableSgd{.lr = 0.1}}));
    TrainerOptions options = bag_run(model);
    options.hparams.precision = precision;
    options.hparams.max_duration = 4_ep;
    Trainer trainer(std::move(options));
    const at::Tensor before = model->tables->table("user").weight().clone();
    trainer.fit();
    return (model->tables->table("user").weight() - before).norm().item<double>();
  };
  // A few batches overflow and are skipped. The scale itself is in the thousands.
  const double ratio = moved(Precision::amp_fp16) / moved(Precision::fp32);
  CHECK(ratio > 0.5);
  CHECK(ratio < 1.1);
}

TEST_CASE("a batch that a learner skips leaves the tables alone too") {
  const auto model = std::make_shared<BagModel>(two_tables(adagrad));
  Batch samples = bag_samples(model->tables->hparams(), 16);
  samples.set("labels", at::full({16}, std::numeric_limits<float>::quiet_NaN()));
  TrainerOptions options = bag_run(model);
  options.train_data = std::make_shared<TensorDataset>(samples);
  options.learners = {{.optimizer = std::exchange(options.optimizer, {})}};
  Trainer trainer(options);
  const at::Tensor before = weights_of(*model);
  trainer.fit();
  CHECK(weights_of(*model).equal(before));

  options.learners[0].loss_name = "other";
  CHECK_FAILS(ConfigError, "tables minimise the total loss", Trainer(options));
}

/// Makes the gradient of the empty bags NaN, or that of the others. That of `head` stays finite.
struct SpoiltModel : BagModel {
  using BagModel::BagModel;
  Outputs forward(const Batch& batch) override {
    const at::Tensor pooled = tables->forward(batch.keyed_jagged("sparse")).values();
    pooled.register_hook([this, is_empty = pooled.eq(0)](const at::Tensor& gradient) {
      return gradient.masked_fill(spoils_empty_bags ? is_empty : ~is_empty,
                                  std::numeric_limits<float>::quiet_NaN());
    });
    return {{"predictions", pooled.mv(head)}};
  }

  bool spoils_empty_bags = false;
};

TEST_CASE("learners skip a batch that would spoil only the tables, unless no row would get that") {
  for (const bool spoils_empty_bags : {false, true}) {
    const auto model = std::make_shared<SpoiltModel>(two_tables(adagrad));
    model->spoils_empty_bags = spoils_empty_bags;
    TrainerOptions options = bag_run(model);
    options.learners = {{.optimizer = std::exchange(options.optimizer, {})}};
    Trainer trainer(options);
    const at::Tensor before = weights_of(*model);
    trainer.fit();
    CHECK(weights_of(*model).equal(spoils_empty_bags ? trained() : before));
  }
}

/// Adds a second lookup, in which each sample has the next one's ids, before or after flattening.
struct SummingModel : BagModel {
  using BagModel::BagModel;
  Outputs forward(const Batch& batch) override {
    const KeyedJaggedTensor& ids = batch.keyed_jagged("sparse");
    const at::Tensor own = tables->forward(ids).values();
    const at::Tensor next = tables->forward(ids.select(at::arange(ids.stride()).roll(-1))).values();
    const at::Tensor both = adds_views ? (own.flatten() + next.flatten()).view_as(own) : own + next;
    return {{"predictions", (both * head).sum(1)}};
  }

  bool adds_views = false;
};

TEST_CASE("lookups that autograd gives one gradient are screened and unscaled apart") {
  for (const Precision precision : {Precision::fp32, Precision::amp_fp16}) {
    const auto summed = [&](bool adds_views) {
      const auto model = std::make_shared<SummingModel>(two_tables(adagrad));
      model->adds_views = adds_views;
      TrainerOptions options = bag_run(model);
      options.learners = {{.optimizer = std::exchange(options.optimizer, {})}};
      options.hparams.precision = precision;
      Trainer(std::move(options)).fit();
      return weights_of(*model);
    };
    CHECK(summed(true).equal(summed(false)));
  }
}

/// Looks up one id for each sample.
struct Lookup : nn::Layer {
  at::Tensor forward(const at::Tensor& ids) override {
    return tables->forward(KeyedJaggedTensor::from_dict({{"user", ids}, {"item", ids}})).values();
  }

  std::shared_ptr<EmbeddingBagCollection> tables =
      register_module("tables", std::make_shared<EmbeddingBagCollection>(two_tables(adagrad)));
};

struct SlottedLookup : nn::Layer {
  at::Tensor forward(const at::Tensor& ids) override { return lookup(ids); }

  nn::Slot& lookup = add_slot("lookup", std::make_shared<Lookup>()).mark_segment();
};

TEST_CASE("what would keep tables from learning is an error") {
  const auto network = std::make_shared<SlottedLookup>();
  TrainerOptions options = toy_run(1_ba);
  options.model = std::make_shared<Classifier>(network);
  options.train_data = TensorDataset::make(at::arange(8), at::arange(8));
  options.optimizer = {};

  options.hparams.recompute = RecomputeHparams();
  CHECK_FAILS(ConfigError, "a segment looks up embedding tables", Trainer(options).fit());
  options.hparams.recompute->no_recompute_segments = {0};
  CHECK_NOTHROW(Trainer(options).fit());

  options.hparams.recompute.reset();
  Trainer later(options);
  network->lookup.replace(std::make_shared<Lookup>());
  CHECK_FAILS(ConfigError, "have changed since the Trainer was made", later.fit());
}

TEST_CASE("tables that a plugin adds cannot ask for norms that no one would log") {
  EmbeddingsHparams hparams = two_tables(adagrad);
  hparams.tables_to_log = {"item"};
  TrainerOptions options = toy_run(1_ba);
  options.callbacks = {std::make_shared<Watcher>([&](Event event, State& state) {
    if (event != Event::init) return;
    state.model->network().register_module("late",
                                           std::make_shared<EmbeddingBagCollection>(hparams));
  })};
  CHECK_FAILS(ConfigError, "tables_to_log needs", Trainer(std::move(options)));
}

TEST_CASE("row norms are logged at an interval in any unit, and at the end") {
  EmbeddingsHparams hparams = two_tables(adagrad);
  hparams.tables_to_log = {"item"};
  for (const Time interval : {3_ba, 1_ep, 48_sp}) {
    const auto log = std::make_shared<Recorder>();
    TrainerOptions options = bag_run(std::make_shared<BagModel>(hparams));
    options.loggers = {log};
    options.hparams.max_duration = 112_sp;
    options.hparams.log_interval = interval;
    Trainer(std::move(options)).fit();
    // After batches 3, 6 and 7.
    CHECK(log->values("tables/item/norm").size() == 3);
  }
}

TEST_CASE("a run that does not train takes no memory for moments") {
  const auto model = std::make_shared<BagModel>(two_tables(adagrad));
  TrainerOptions options = bag_run(model);
  const std::shared_ptr<Dataset> data = std::exchange(options.train_data, nullptr);
  options.hparams.eval_batch_size = 16;
  CHECK(Trainer(options).predict(data).at("predictions").size(0) == 48);
  CHECK_FALSE(model->tables->table("user").second_moment().defined());
}

TEST_CASE("row norms and rates are logged, and algorithms say that they leave tables out") {
  EmbeddingsHparams hparams = two_tables(adagrad);
  hparams.tables_to_log = {"item"};
  hparams.tables[0].optimizer.learning_rate = {.linear_ramp_to_constant = RampToConstant{0.4, 4}};
  const auto model = std::make_shared<BagModel>(hparams);
  const auto log = std::make_shared<Recorder>();
  TrainerOptions options = bag_run(model);
  options.loggers = {log};
  options.callbacks = {LRMonitor::make()};
  options.algorithms = {GradientClipping::make({.clipping_threshold = 1})};
  Trainer(std::move(options)).fit();

  const at::Tensor norms = model->tables->table("item").weight().square().sum(1).sqrt();
  CHECK(log->values("tables/item/norm").back() == doctest::Approx(norms.mean().item<double>()));
  CHECK(log->values("tables/user/norm").empty());
  CHECK(log->values("tables/user/lr") == std::vector{0.0, 0.1, 0.2});
  REQUIRE(log->notices.size() == 1);
  CHECK(log->notices[0].starts_with("gradient_clipping leaves out the embedding tables"));
}

}  // namespace
}  // namespace composer::test::training_test
