#include <limits>

#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/early_stopper.h>
#include <composer/callbacks/threshold_stopper.h>

#include <tests/callbacks/monitoring.h>

#include <tests/support/test.h>

namespace composer::test::stoppers_test {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
const MonitoredMetric accuracy{"Accuracy", "eval"};

/// Epochs of three batches, after each of which both metrics take the next score.
TrainerOptions scripted_run(const std::vector<double>& scores,
                            const std::shared_ptr<Callback>& stopper) {
  TrainerOptions options = toy_run({static_cast<double>(scores.size()), TimeUnit::epoch});
  options.val_data = toy_data(4);
  options.callbacks = {on(Event::eval_end,
                          [=](State& state) {
                            for (auto& [name, value] : state.eval_scores.at("eval")) {
                              value = scores.at(state.timestamp.epoch - 1);
                            }
                          }),
                       stopper};
  return options;
}

int64_t epochs_trained(const std::vector<double>& scores,
                       const std::shared_ptr<Callback>& stopper) {
  Trainer trainer(scripted_run(scores, stopper));
  trainer.fit();
  return trainer.state().timestamp.epoch;
}

/// Trains with one stopper, and is then resumed from its last checkpoint with another.
int64_t epochs_after_relaunch(const std::vector<double>& scores,
                              const std::shared_ptr<Callback>& before,
                              const std::shared_ptr<Callback>& after) {
  const TemporaryFolder folder;
  const auto launch = [&](const std::shared_ptr<Callback>& stopper) {
    TrainerOptions options = scripted_run(scores, stopper);
    bool started = false;
    options.callbacks.push_back(on(Event::fit_start, [&](State& /*state*/) { started = true; }));
    options.callbacks.push_back(CheckpointSaver::make({.folder = folder.path()}));
    options.hparams.run_name = "run";
    options.hparams.load.autoresume = true;
    Trainer trainer(options);
    const int64_t first_batch = trainer.state().timestamp.batch;
    trainer.fit();
    CHECK(started == (trainer.state().timestamp.batch > first_batch));
    return trainer.state().timestamp.epoch;
  };
  launch(before);
  return launch(after);
}

}  // namespace

TEST_CASE("early_stopper stops when the best value is older than its patience") {
  const std::vector scores{0.5, 0.6, 0.61, 0.62, 0.62, 0.1, 0.2, 0.3, 0.9};
  const auto epochs = [&](const EarlyStopperHparams& hparams) {
    return epochs_trained(scores, EarlyStopper::make(hparams));
  };
  CHECK(epochs({accuracy}) == 6);
  CHECK(epochs({.metric = accuracy, .patience = 0_ep}) == 5);
  CHECK(epochs({.metric = accuracy, .patience = 9_ba}) == 8);
  CHECK(epochs({.metric = accuracy, .min_delta = 0.05}) == 4);
  CHECK(epochs({{"CrossEntropy", "eval"}}) == 3);
  CHECK(epochs({{"CrossEntropy", "eval", Comparison::greater}}) == 6);
  CHECK(epochs_trained({not_a_number, 0.1, not_a_number, not_a_number, 1},
                       EarlyStopper::make({accuracy})) == 4);
}

TEST_CASE("threshold_stopper stops once the metric is past the threshold") {
  const std::vector scores{0.5, not_a_number, 0.7, 0.8, 0.2, 0.3};
  CHECK(epochs_trained(scores, ThresholdStopper::make({accuracy, 0.7})) == 4);
  CHECK(epochs_trained(scores, ThresholdStopper::make({{"CrossEntropy", "eval"}, 0.4})) == 5);
  const auto history = watch(scripted_run(scores, ThresholdStopper::make({accuracy, 0.7})), {});
  CHECK(history->notices() ==
        std::vector<std::string>{"threshold_stopper ends training: metrics/eval/Accuracy is 0.8, "
                                 "which is past the threshold of 0.7"});
}

TEST_CASE("a metric of the training data is read each epoch, or each batch") {
  const auto batches = [](bool stop_on_batch, bool computed) {
    TrainerOptions options = toy_run(2_ep);
    options.hparams.compute_training_metrics = computed;
    const auto stopper = ThresholdStopper::make({{"Accuracy", "train"}, -1, stop_on_batch});
    return watch(options, {stopper})->values("loss/train/total").size();
  };
  CHECK(batches(true, true) == 1);
  CHECK(batches(false, true) == 3);
  CHECK_FAILS(ConfigError, "set compute_training_metrics", batches(false, false));
}

TEST_CASE("a stopped run stays stopped, unless its settings are relaxed") {
  const std::vector scores{0.5, 0.6, 0.61, 0.62, 0.62, 0.1, 0.2, 0.3, 0.4};
  const EarlyStopperHparams strict{.metric = accuracy, .min_delta = 0.05};
  const auto early = [&](const EarlyStopperHparams& hparams) {
    return epochs_after_relaunch(scores, EarlyStopper::make(strict), EarlyStopper::make(hparams));
  };
  CHECK(early(strict) == 4);
  CHECK(early({accuracy, 0.05, 2_ep}) == 5);
  CHECK(early({accuracy, 0}) == 6);
  CHECK(early({{"CrossEntropy", "eval"}}) == 8);

  const auto threshold = [&](double value) {
    return epochs_after_relaunch(scores, ThresholdStopper::make({accuracy, 0.55}),
                                 ThresholdStopper::make({accuracy, value}));
  };
  CHECK(threshold(0.55) == 2);
  CHECK(threshold(0.615) == 4);
}

TEST_CASE("an evaluation that the application asks for stops nothing") {
  TrainerOptions options = toy_run(1_ep);
  options.val_data = toy_data(4);
  options.callbacks = {ThresholdStopper::make({accuracy, -1})};
  Trainer trainer(options);
  trainer.eval();
  trainer.fit();
  CHECK(trainer.state().timestamp.batch == 3);
}

TEST_CASE("an unknown metric or label fails before the first batch") {
  const auto step = [](const MonitoredMetric& metric, Time eval_interval = 1_ep) {
    TrainerOptions options = scripted_run({0.5}, EarlyStopper::make({metric}));
    options.hparams.eval_interval = eval_interval;
    options.callbacks.push_back(on(Event::batch_start, [](State& /*state*/) { FAIL("trained"); }));
    Trainer(options).step();
  };
  CHECK_FAILS(ConfigError, "no metric 'acc'; it has: Accuracy, CrossEntropy",
              step({"acc", "eval"}));
  CHECK_FAILS(ConfigError, "'train' has no metric 'acc'", step({"acc", "train"}));
  CHECK_FAILS(ConfigError, "use one of: train, eval", step({"Accuracy", "val"}));
  CHECK_FAILS(ConfigError, "no data with the label 'eval'", step(accuracy, 0_ep));
  CHECK_FAILS(ConfigError, "batches or epochs", EarlyStopper::make({accuracy, 0, 5_sp}));
  CHECK_FAILS(ConfigError, "threshold", ThresholdStopper::make({accuracy}));
}

}  // namespace composer::test::stoppers_test
