#include <cstdint>
#include <set>
#include <string>

#include <composer/optim/schedulers.h>
#include <composer/optim/warmup_schedulers.h>

#include <tests/optim/recorded.h>

#include <tests/support/test.h>

namespace composer::test::schedulers_test {
namespace {

using doctest::Approx;

// The run of `multipliers` in scripts/record/optim.py.
Timestamp at_batch(int64_t batch) {
  return {.epoch = batch / 4, .batch = batch, .sample = batch * 8, .token = batch * 64};
}

Timeline four_epochs(double ratio = 1) {
  return {.max_duration = (4_ep).scaled(ratio), .batches_per_epoch = 4, .schedule_ratio = ratio};
}

TEST_CASE("every scheduler gives Composer's multipliers") {
  std::set<std::string> covered;
  for (const auto& recorded : recorded_cases("schedulers.json")) {
    const std::string config = recorded["config"].dump();
    const double ratio = recorded["ratio"];
    const auto scheduler = choice_in<Scheduler>(config).build();
    covered.emplace(scheduler->name());
    int64_t batch = 0;
    for (const double expected : recorded["multipliers"]) {
      INFO(config, ", ratio ", ratio, ", batch ", batch);
      CHECK(scheduler->multiplier(at_batch(batch), four_epochs(ratio)) ==
            Approx(expected).epsilon(1e-8).scale(0.001));
      ++batch;
    }
    CHECK(batch > 0);
  }
  CHECK(covered == registered_names<Scheduler>());
}

TEST_CASE("a scaled warmup rises all the way") {
  const Timeline doubled{.max_duration = 2000_ba, .schedule_ratio = 2};
  const auto scaled = CosineDecayWithWarmup::make({.t_warmup = 100_ba, .scale_warmup = true});
  CHECK(scaled->multiplier(at_batch(0), doubled) == 0);
  CHECK(scaled->multiplier(at_batch(100), doubled) == 0.5);
  CHECK(scaled->multiplier(at_batch(150), doubled) == 0.75);
  CHECK(scaled->multiplier(at_batch(200), doubled) == 1);
  CHECK(scaled->multiplier(at_batch(1100), doubled) == Approx(0.5));

  const auto unscaled = CosineDecayWithWarmup::make({.t_warmup = 100_ba});
  CHECK(unscaled->multiplier(at_batch(100), doubled) == 1);
}

TEST_CASE("a run of one epoch decays every batch") {
  const Timeline one_epoch{.max_duration = 1_ep, .batches_per_epoch = 10};
  CHECK(LinearDecay::make()->multiplier({.batch = 3}, one_epoch) == Approx(0.7));
}

TEST_CASE("related times convert exactly, or fail at once") {
  const auto mixed = LinearDecayWithWarmup::make({.t_warmup = 1_ep, .t_max = 14_ba});
  CHECK(mixed->multiplier(at_batch(9), four_epochs()) == 0.5);

  const Timeline stream{.max_duration = 100_ba};
  CHECK_FAILS(ConfigError, "t_warmup (1ep) counts ep and its t_max (14ba) counts ba",
              mixed->multiplier({}, stream));
  CHECK_FAILS(ConfigError, "t_warmup (64sp) counts sp and its t_max (1dur) counts ba",
              PolynomialWithWarmup::make({.t_warmup = 64_sp})->multiplier({}, four_epochs()));
  CHECK_FAILS(ConfigError, "iteration_length",
              MultiStepWithWarmup::make({.t_warmup = 5_ba, .milestones = {1_iter}})
                  ->multiplier({}, stream));
}

TEST_CASE("a fraction of an epoch is never rounded away") {
  CHECK_FAILS(ConfigError, "1.5ep", choice_in<Scheduler>("scheduler: {step: {step_size: 1.5ep}}"));
}

TEST_CASE("a warmup of zero is none, in any unit") {
  const auto scheduler = LinearDecayWithWarmup::make({.t_warmup = 0_tok});
  CHECK(scheduler->multiplier(at_batch(0), four_epochs()) == 1);
  CHECK(scheduler->multiplier(at_batch(4), four_epochs()) == 0.75);
}

TEST_CASE("a decay may end before the run, or before its warmup") {
  const auto early = CosineDecayWithWarmup::make({.t_warmup = 2_ba, .t_max = 2_ep, .alpha_f = 0.1});
  CHECK(early->multiplier(at_batch(12), four_epochs()) == 0.1);

  const auto never = CosineDecayWithWarmup::make({.t_warmup = 8_ba, .t_max = 4_ba});
  CHECK(never->multiplier(at_batch(6), four_epochs()) == 0.75);
  CHECK(never->multiplier(at_batch(12), four_epochs()) == 1);

  CHECK(CosineDecay::make({.t_max = 0.01_dur})->multiplier({}, four_epochs()) == 0);
}

TEST_CASE("periods that come to nothing fail at once") {
  CHECK_FAILS(ConfigError, "step_size", StepDecay::make({.step_size = 0_ba}));
  CHECK_FAILS(ConfigError, "step_size of 1ba comes to 0ba",
              StepDecay::make({.step_size = 1_ba})->multiplier({}, four_epochs(0.5)));
  CHECK_FAILS(ConfigError, "shrink to nothing",
              CosineWarmRestart::make({.t_0 = 4_ba, .t_mult = 0.5})->multiplier({}, four_epochs()));
}

TEST_CASE("restarts need no walk through earlier cycles") {
  const Timeline long_run{.max_duration = 4'000'000'000'000_ba};
  const auto scheduler = CosineWarmRestart::make({.t_0 = 2_ba});
  CHECK(scheduler->multiplier({.batch = 3'000'000'000'001}, long_run) == Approx(0.5));
}

TEST_CASE("schedulers refuse wall time and missing fields") {
  CHECK_FAILS(ConfigError, "wall time", CosineDecay::make({.t_max = 60_sec}));
  CHECK_FAILS(ConfigError, "wall time", ConstantWithWarmup::make({.t_warmup = 60_sec}));
  CHECK_FAILS(ConfigError, "wall time", MultiStep::make({.milestones = {1_ep, 60_sec}}));
  CHECK_FAILS(ConfigError, "t_warmup", CosineDecayWithWarmup::make());
  CHECK_FAILS(ConfigError, "gamma", ExponentialDecay::make());
}

}  // namespace
}  // namespace composer::test::schedulers_test
