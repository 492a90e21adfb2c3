// EMA, SWA, SAM and layer freezing.
#include <fstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/algorithms/ema.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/registry.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/swa.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/checkpoint/load_weights.h>
#include <composer/hparams/load.h>
#include <composer/hparams/registry.h>
#include <composer/nn/layers.h>

#include <tests/optim/recorded.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::weight_algorithms_test {
namespace {

/// The run of scripts/record/weight_algorithms.py: five epochs of three batches.
TrainerOptions deep_run(std::vector<std::shared_ptr<Algorithm>> algorithms) {
  const auto network = std::make_shared<nn::Sequential>();
  for (int i = 0; i < 4; ++i) {
    network->push_back(torch::nn::Linear(3, 3));
    network->push_back(torch::nn::Tanh());
  }
  for (const at::Tensor& weight : network->parameters()) {
    weight.detach().copy_(at::arange(weight.numel(), at::kFloat).square().sin().view_as(weight));
  }
  TrainerOptions run = toy_run(5_ep);
  run.model = std::make_shared<Classifier>(network);
  run.train_data = toy_data(12, {.shuffle = false});
  run.algorithms = std::move(algorithms);
  return run;
}

TrainerOptions run_with_batch_norm(std::vector<std::shared_ptr<Algorithm>> algorithms,
                                   Time duration) {
  TrainerOptions run = toy_run(duration);
  run.model = std::make_shared<Classifier>(
      torch::nn::Sequential(torch::nn::Linear(3, 8), torch::nn::BatchNorm1d(8),
                            torch::nn::Dropout(0.5), torch::nn::Linear(8, 3)));
  run.algorithms = std::move(algorithms);
  return run;
}

}  // namespace

TEST_CASE("they train the weights that Composer does") {
  Registry registry;
  register_algorithms(registry);
  std::ifstream file("tests/algorithms/recorded/weight_algorithms.jsonl");
  const at::Tensor plain = trained_weights(deep_run({}));
  int cases = 0;
  for (std::string line; std::getline(file, line); ++cases) {
    auto recorded = nlohmann::json::parse(line);
    const at::Tensor expected = at::tensor(recorded["weights"].get<std::vector<double>>());
    recorded.erase("weights");
    CAPTURE(recorded.dump());
    const auto choice =
        load<OnePlugin<Algorithm>>(registry, {.text = recorded.dump()}).hparams.choice;
    CHECK(trained_weights(deep_run({choice.build()})).allclose(expected, 0, 2e-6));
    CHECK(!plain.allclose(expected, 0, 1e-3));
  }
  CHECK(cases == 9);
}

TEST_CASE("ema leaves training alone, and the average is what is evaluated and saved") {
  const TemporaryFolder folder;
  const auto losses = [&](TrainerOptions run) {
    const auto log = std::make_shared<Recorder>();
    run.loggers = {log};
    run.val_data = toy_data(8);
    run.hparams.eval_interval = 2_ba;
    Trainer(std::move(run)).fit();
    return log->values("loss/train/total");
  };
  TrainerOptions averaged = run_with_batch_norm({EMA::make({.smoothing = 0.5})}, 7_ba);
  at::Tensor expected;
  int evaluations = 0;
  averaged.callbacks = {
      on(Event::batch_end,
         [&](State& state) {
           const at::Tensor live = state.model->save_state().at("1.running_mean").clone();
           expected = expected.defined() ? (expected + live) / 2 : live;
         }),
      on(Event::eval_before_forward,
         [&](State& state) {
           ++evaluations;
           CHECK(state.model->save_state().at("1.running_mean").allclose(expected));
         }),
      CheckpointSaver::make({.folder = folder / "saved"})};
  CHECK(losses(averaged) == losses(run_with_batch_norm({}, 7_ba)));
  CHECK(evaluations == 8);

  const auto loaded = run_with_batch_norm({}, 1_ba).model;
  load_weights(*loaded, folder / "saved");
  CHECK(loaded->save_state().at("1.running_mean").allclose(expected));
  CHECK(loaded->save_state().at("1.num_batches_tracked").item<int64_t>() == 7);
}

TEST_CASE("train_with_ema_weights goes on from the average, and keeps averaging") {
  TrainerOptions run = deep_run({EMA::make({.smoothing = 0.75, .train_with_ema_weights = true})});
  run.optimizer = SGD::with({.lr = 0.1});
  // From the second batch on, only a quarter of each step is kept.
  TrainerOptions slower = deep_run({});
  slower.optimizer = run.optimizer;
  slower.callbacks = {on(Event::batch_start, [](State& state) {
    if (state.timestamp.batch > 0) state.learners.front().set_lr(0, 0.025);
  })};
  CHECK(trained_weights(run).allclose(trained_weights(slower), 0, 1e-5));
}

TEST_CASE("a tied weight is averaged once") {
  const auto tied_run = [](std::vector<std::shared_ptr<Algorithm>> algorithms, Time duration) {
    TrainerOptions run = toy_run(duration);
    const torch::nn::Linear shared(3, 3);
    run.model = std::make_shared<Classifier>(torch::nn::Sequential(shared, shared));
    run.algorithms = std::move(algorithms);
    return trained_weights(run);
  };
  CHECK(tied_run({EMA::make({.smoothing = 0.5})}, 2_ba)
            .allclose((tied_run({}, 1_ba) + tied_run({}, 2_ba)) / 2));
}

TEST_CASE("swa anneals to the user's rate, and then gives the schedule back") {
  TrainerOptions run = deep_run({SWA::make({.swa_start = 2_ba,
                                            .swa_end = 6_ba,
                                            .update_interval = 1_ba,
                                            .schedule_swa_lr = true,
                                            .anneal_steps = 2,
                                            .swa_lr = 0.02})});
  run.hparams.max_duration = 7_ba;
  std::vector<double> rates;
  run.callbacks = {on(Event::before_train_batch, [&](State& state) {
    rates.push_back(state.learners.front().groups().front().rates.lr);
  })};
  trained_weights(run);
  CHECK(at::tensor(rates).allclose(at::tensor({0.1, 0.1, 0.06, 0.02, 0.02, 0.02, 0.1})));
}

TEST_CASE("sam's second pass repeats the draws, and is not seen in the log or the statistics") {
  const auto after_one_batch = [](std::vector<std::shared_ptr<Algorithm>> algorithms) {
    Trainer trainer(run_with_batch_norm(std::move(algorithms), 1_ba));
    trainer.fit();
    NamedTensors result = trainer.state().model->save_state();
    result["loss"] = at::tensor(trainer.state().loss.read());
    return result;
  };
  const NamedTensors plain = after_one_batch({});
  const NamedTensors still = after_one_batch({SAM::make({.rho = 0})});
  const NamedTensors sharp = after_one_batch({SAM::make({.rho = 0.5})});
  CHECK(still.at("0.weight").equal(plain.at("0.weight")));
  CHECK(!sharp.at("0.weight").allclose(plain.at("0.weight")));
  for (const char* name : {"loss", "1.running_mean", "1.num_batches_tracked"}) {
    CHECK(sharp.at(name).equal(plain.at(name)));
  }
}

TEST_CASE("sam puts the weights back when its second pass fails") {
  const at::Tensor weight = at::tensor({3.0F, 4.0F}).requires_grad_();
  weight.mutable_grad() = at::tensor({6.0F, 8.0F});
  const auto fail = [&] {
    CHECK(weight.allclose(at::tensor({3.6F, 4.8F})));
    throw Error("no memory");
  };
  CHECK_FAILS(Error, "no memory", compute_sharpness_aware_gradients({weight}, fail, 1));
  CHECK(weight.equal(at::tensor({3.0F, 4.0F})));
}

TEST_CASE("layer freezing logs its depth, and thaws only what it froze") {
  TrainerOptions run = deep_run({LayerFreezing::make({.freeze_start = 0})});
  const auto log = std::make_shared<Recorder>();
  run.loggers = {log};
  const auto parameters = run.model->network().parameters();
  parameters[0].requires_grad_(false);
  trained_weights(run);
  CHECK(log->values("layer_freezing/layers_frozen") == std::vector<double>{0, 1, 1, 2, 3});
  CHECK(!parameters[0].requires_grad());
  CHECK(parameters[1].requires_grad());
}

TEST_CASE("layer freezing reaches a parent's own parameters, and GroupNorm survives it") {
  const auto network = std::make_shared<nn::Sequential>();
  const at::Tensor token = network->register_parameter("token", at::ones({1}));
  network->push_back(
      std::make_shared<nn::Conv2d>(nn::Conv2dOptions{.in_channels = 3, .out_channels = 8}));
  network->push_back(
      std::make_shared<nn::GroupNorm>(nn::GroupNormOptions{.num_groups = 2, .num_channels = 8}));
  CHECK(freeze_layers(*network, 1).layers == 1);
  CHECK_FALSE(token.requires_grad());
  network->forward(at::ones({2, 3, 5, 5})).sum().backward();
  CHECK(network->named_parameters()["1.bias"].grad().equal(at::full({8}, 18.0F)));
}

TEST_CASE("ema starts anew when a checkpoint is loaded without its time") {
  const TemporaryFolder folder;
  TrainerOptions first = deep_run({EMA::make()});
  first.callbacks = {CheckpointSaver::make({.folder = folder.path()})};
  trained_weights(first);
  TrainerOptions second = deep_run({EMA::make({.ema_start = 1_dur})});
  second.hparams.load.load_path = folder / "latest";
  second.hparams.load.load_ignore_keys = {"state/timestamp"};
  TrainerOptions straight = deep_run({});
  straight.hparams.max_duration = 10_ep;
  CHECK(trained_weights(second).equal(trained_weights(straight)));
}

TEST_CASE("they say so when the run was too short for them") {
  const auto notice_of = [](const std::shared_ptr<Algorithm>& algorithm) {
    TrainerOptions run = deep_run({algorithm});
    const auto log = std::make_shared<Recorder>();
    run.loggers = {log};
    trained_weights(run);
    return log->notices.empty() ? "" : log->notices.front();
  };
  CHECK(notice_of(EMA::make({.ema_start = 9_ep})).starts_with("ema has no effect"));
  CHECK(notice_of(EMA::make()).starts_with("ema: over 98% of the average"));
  CHECK(notice_of(SWA::make({.swa_start = 8_ep, .swa_end = 9_ep})).starts_with("swa has no"));
  CHECK(notice_of(LayerFreezing::make({.freeze_start = 0.9})).starts_with("layer_freezing has no"));
  CHECK(notice_of(LayerFreezing::make({.freeze_start = 0})).empty());
}

TEST_CASE("settings that contradict each other are refused") {
  CHECK_FAILS(ConfigError, "keep one", EMA::make({.half_life = 5_ba, .smoothing = 0.9}));
  CHECK_FAILS(ConfigError, "unit of half_life", EMA::make({.update_interval = 1_ep}));
  CHECK_FAILS(ConfigError, "must be true", SWA::make({.swa_lr = 0.1}));
  CHECK_FAILS(ConfigError, "after swa_start", SWA::make({.swa_end = 3_ep}));
  CHECK_FAILS(ConfigError, "ema cannot go with ema", Trainer(deep_run({EMA::make(), EMA::make()})));
}

}  // namespace composer::test::weight_algorithms_test
