#include <algorithm>
#include <vector>

#include <composer/optim/schedulers.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::trainer_test {

using Counts = std::vector<int64_t>;

namespace {

int64_t batches_trained(TrainerOptions options) {
  Trainer trainer(std::move(options));
  trainer.fit();
  return trainer.state().timestamp.batch;
}

std::vector<double> rates_of(TrainerOptions options) {
  std::vector<double> rates;
  options.optimizer = SGD::with({.lr = 1});
  options.schedulers = {LinearDecay::make()};
  options.callbacks = {on(Event::after_train_batch, [&](State& state) {
    rates.push_back(state.learners[0].groups()[0].rates.lr);
  })};
  Trainer(options).fit();
  return rates;
}

TrainerOptions noisy_run() {
  TrainerOptions options = toy_run(3_ep, 14);
  options.model = toy_model(/*dropout=*/0.5);
  options.schedulers = {CosineDecay::make()};
  return options;
}

}  // namespace

TEST_CASE("max_duration counts in every unit") {
  CHECK(batches_trained(toy_run(2_ep)) == 6);
  CHECK(batches_trained(toy_run(7_ba)) == 7);
  CHECK(batches_trained(toy_run(17_sp)) == 5);

  TrainerOptions text = toy_run(25_tok);
  CHECK_FAILS(ConfigError, "no input_ids", batches_trained(text));
  text.train_data = std::make_shared<TensorDataset>(
      Batch{{"input_ids", at::ones({12, 3})}, {"labels", at::zeros({12}, at::kLong)}});
  CHECK(batches_trained(text) == 3);

  CHECK_FAILS(ConfigError, "must be in ep, ba", Trainer(toy_run(5_sec)));
  CHECK_FAILS(ConfigError, "iteration_length", Trainer(toy_run(5_iter)));
}

TEST_CASE("no time in tok waits for tokens that never come") {
  TrainerOptions options = toy_run(3_ba);
  options.schedulers = {StepDecay::make({.step_size = 2_tok})};
  CHECK_FAILS(ConfigError, "2tok would never come", batches_trained(options));
  options.schedulers.clear();
  options.evaluators = {{toy_data(4), {.eval_interval = 5_tok}}};
  CHECK_FAILS(ConfigError, "5tok would never come", batches_trained(options));
}

TEST_CASE("one batch may finish several iterations") {
  TrainerOptions options = toy_run(4_iter);
  options.hparams.iteration_length = 2_sp;
  CHECK(batches_trained(options) == 2);
}

TEST_CASE("a subset redefines the epoch") {
  TrainerOptions options = toy_run(3_ep);
  options.hparams.train_subset_num_batches = 2;
  CHECK(batches_trained(options) == 6);
  options.hparams.train_subset_num_batches = 50;
  CHECK(batches_trained(options) == 9);
}

TEST_CASE("batch k trains at the schedule's value for k") {
  TrainerOptions options = toy_run(2_ep, 8);
  CHECK(rates_of(options) == std::vector{1.0, 0.75, 0.5, 0.25});
  options.hparams.step_schedulers_every_batch = false;
  CHECK(rates_of(options) == std::vector{1.0, 1.0, 0.5, 0.5});
}

TEST_CASE("scale_schedule_ratio shortens the run and its schedule") {
  TrainerOptions options = toy_run(5_ep, 8);
  options.hparams.scale_schedule_ratio = 0.5;
  CHECK(rates_of(options) == std::vector{1.0, 0.75, 0.5, 0.25});
  CHECK_FAILS(ConfigError, "needs a scheduler", Trainer(options));
  options.hparams.scale_schedule_ratio = 0.1;
  CHECK_FAILS(ConfigError, "down to nothing", rates_of(options));
}

TEST_CASE("each evaluator has its own interval, subset and metrics") {
  std::map<std::string, Counts> runs;
  TrainerOptions options = toy_run(7_ba);
  options.evaluators = {
      {toy_data(8), {.label = "epochs", .metric_names = {{"accuracy"}}}},
      {toy_data(8), {.label = "often", .eval_interval = 2_ba, .subset_num_batches = 1}},
      {toy_data(8), {.label = "halves", .eval_interval = 0.5_dur}},
      {toy_data(8), {.label = "never", .eval_interval = 0_ep}}};
  options.callbacks = {on(Event::eval_end, [&](State& state) {
    runs[state.dataloader_label].push_back(state.timestamp.batch);
    CHECK(state.eval_timestamp.sample == (state.dataloader_label == "often" ? 4 : 8));
    CHECK(!state.model->network().is_training());
  })};
  Trainer trainer(options);
  trainer.fit();
  CHECK(runs["epochs"] == Counts{3, 6, 7});
  CHECK(runs["often"] == Counts{2, 4, 6, 7});
  CHECK(runs["halves"] == Counts{4, 7});
  CHECK(runs["never"].empty());
  CHECK(trainer.state().eval_scores["epochs"].size() == 1);
  CHECK(trainer.state().eval_scores["often"].size() == 2);
  CHECK(trainer.state().model->network().is_training());
}

TEST_CASE("evaluators that cannot work are refused before training") {
  TrainerOptions options = toy_run(1_ep);
  options.evaluators = {{toy_data(4), {.metric_names = {{"F1"}}}}};
  CHECK_FAILS(ConfigError, "no metric 'F1'; it has: CrossEntropy, Accuracy", Trainer(options));
  options.evaluators = {{toy_data(4)}, {toy_data(4)}};
  CHECK_FAILS(ConfigError, "two evaluators", Trainer(options));
  options.evaluators = {{.data = toy_data(4), .metrics = Metrics(1)}};
  CHECK_FAILS(ConfigError, "null pointer", Trainer(options));
}

TEST_CASE("the seed alone decides the result") {
  const at::Tensor expected = trained_weights(noisy_run());

  TrainerOptions options = noisy_run();
  options.val_data = toy_data(5);
  options.hparams.eval_interval = 1_ba;
  options.hparams.dataloader.num_workers = 2;
  options.callbacks = {on(Event::batch_end, [](State& /*state*/) { at::rand({5}); })};
  CHECK(trained_weights(options).equal(expected));

  options = noisy_run();
  options.hparams.seed = 0;
  CHECK(!trained_weights(options).equal(expected));
}

TEST_CASE("a restored run continues bit for bit, from any batch") {
  const at::Tensor expected = trained_weights(noisy_run());
  NamedTensors saved;
  for (bool more = true; more;) {
    Trainer trainer(noisy_run());
    if (!saved.empty()) trainer.restore_state(saved);
    more = trainer.step();
    saved = trainer.save_state();
    if (!more) CHECK(weights_of(*trainer.state().model).equal(expected));
  }
  CHECK(saved.at("time/batch").item<int64_t>() == 12);
}

TEST_CASE("a run that was stopped, or that threw, can go on") {
  const at::Tensor expected = trained_weights(noisy_run());
  bool thrown = false;
  TrainerOptions options = noisy_run();
  options.callbacks = {on(Event::before_forward, [&](State& state) {
    if (state.timestamp.batch == 1) state.stop_requested = true;
    if (state.timestamp.batch == 5 && !std::exchange(thrown, true)) at::ones({2}).view({3});
  })};
  Trainer trainer(options);
  trainer.fit();
  CHECK(trainer.state().timestamp.batch == 2);
  CHECK_FAILS(Error, "invalid for input of size 2", trainer.fit());
  trainer.fit();
  CHECK(weights_of(*options.model).equal(expected));
  CHECK(!trainer.step());
  CHECK(trainer.state().timestamp.batch == 12);
}

TEST_CASE("each logged batch is one record, and evaluations are never left out") {
  const auto recorder = std::make_shared<Recorder>();
  TrainerOptions options = toy_run(7_ba);
  options.val_data = toy_data(4);
  options.loggers = {recorder};
  options.hparams.log_interval = 2_ba;
  options.hparams.compute_training_metrics = true;
  Trainer(options).fit();

  Counts batches;
  for (const Record& record : recorder->records) batches.push_back(record.time.batch);
  CHECK(batches == Counts{1, 2, 3, 4, 6, 7});
  CHECK(recorder->values("rank_zero_seed") == std::vector{1.0});
  CHECK(recorder->values("loss/train/total").size() == 4);
  CHECK(recorder->values("metrics/train/Accuracy").size() == 4);
  CHECK(recorder->values("metrics/eval/Accuracy").size() == 3);
}

TEST_CASE("predict covers every sample in order, without dropout") {
  const torch::nn::Sequential network(torch::nn::Linear(3, 2), torch::nn::Dropout(0.5));
  const at::Tensor inputs = at::randn({7, 3});
  Trainer trainer(
      {.model = std::make_shared<Regressor>(network), .hparams = {.eval_batch_size = 3}});
  const NamedTensors outputs = trainer.predict(
      TensorDataset::make(inputs, at::zeros({7, 2}), {.shuffle = true, .drop_last = true}));
  CHECK(outputs.at("predictions")
            .allclose(network.ptr()->at<torch::nn::LinearImpl>(0).forward(inputs), 1e-5, 1e-6));
  CHECK_FAILS(ConfigError, "nothing to train on", trainer.fit());
}

TEST_CASE("options are checked for C++ callers too") {
  TrainerOptions options = toy_run(1_ep);
  options.hparams.train_batch_size = 0;
  CHECK_FAILS(ConfigError, "train_batch_size", Trainer(options));
  options = toy_run(1_ep);
  options.optimizer = {};
  CHECK_FAILS(ConfigError, "needs an optimizer", Trainer(options));
  CHECK_FAILS(ConfigError, "needs a model", Trainer({}));
}

}  // namespace composer::test::trainer_test
