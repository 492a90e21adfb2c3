#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include <composer/hparams/load.h>
#include <composer/tuner/tuner.h>

#include <tests/tuner/toy_calibration.h>

#include <tests/support/test.h>

namespace composer::test::tuner_test {

using doctest::Contains;

namespace {

constexpr int segments = 8;
constexpr int64_t batch = 32;

TrialResult took(double seconds) { return {.cost = {.step_seconds = seconds}}; }
TrialResult no_room() { return {.status = TrialStatus::out_of_memory}; }
TrialResult crashed() { return {.status = TrialStatus::failed}; }

Strategy from_yaml(const std::string& text) { return load<Strategy>({}, {.text = text}).hparams; }

Testbed toy(std::function<TrialResult(const Trial&)> evaluate, int count = segments) {
  return {.batch_size = batch,
          .cpus = 4,
          .calibrate =
              [count](const detail::CalibrationPlan& plan) { return toy_calibration(count, plan); },
          .evaluate = std::move(evaluate)};
}

/// The trials' names, without what they all begin with.
std::string names(const TuningResult& result, std::string_view prefix) {
  std::vector<std::string> rest;
  for (const Trial& trial : result.trials) {
    REQUIRE(trial.name.starts_with(prefix));
    rest.push_back(trial.name.substr(prefix.size()));
  }
  return fmt::to_string(fmt::join(rest, " "));
}

std::string notices(const TuningResult& result) {
  return fmt::to_string(fmt::join(result.notices, "\n"));
}

TuningResult tune_stages(const std::string& yaml, const std::map<int, TrialResult>& script) {
  return Tuner(from_yaml("nproc: 4\n" + yaml)).tune(toy([&](const Trial& trial) {
    return script.at(trial.strategy.stage());
  }));
}

/// `script` is told how many segments keep their activations.
TuningResult tune_segments(const std::function<TrialResult(int)>& script, int count = segments) {
  return Tuner(from_yaml("recompute: {enable: false, enable_tuning: true}"))
      .tune(toy(
          [&](const Trial& trial) {
            return script(count - trial.strategy.recomputed_segments(count));
          },
          count));
}

/// A machine on which the predictions come true.
Testbed as_predicted(int64_t limit) {
  Testbed testbed = toy([limit](const Trial& trial) {
    return trial.predicted->peak_bytes > limit ? no_room() : TrialResult{.cost = *trial.predicted};
  });
  testbed.memory_limit = limit;
  return testbed;
}

}  // namespace

TEST_CASE("the tuning block has its defaults, reads every key, and refuses what cannot work") {
  const TuningHparams defaults = from_yaml("tuning: {}").tuning;
  CHECK(defaults == TuningHparams{false, TuningMode::profile, 10, 30, 50, std::nullopt, false,
                                  "OptimizationTuning", true});
  const TuningHparams given =
      from_yaml("tuning: {mode: COSTMODEL, max_num_trial: 3, early_stop: 2, project_dir: ''}")
          .tuning;
  CHECK(given.mode == TuningMode::cost_model);
  CHECK(given.max_num_trial == 3);
  CHECK(given.early_stop == 2);
  CHECK(given.folder() == "OptimizationTuning");

  CHECK_FAILS(ConfigError, "COSTMODEL", from_yaml("tuning: {mode: COST}"));
  CHECK_FAILS(ConfigError, "profile_end_step",
              Tuner({.tuning = {.profile_start_step = 1, .profile_end_step = 1}}));
  CHECK_FAILS(ConfigError, "profile_start_step", Tuner({.tuning = {.profile_start_step = -1}}));
  CHECK_FAILS(ConfigError, "tuning_range", from_yaml("sharding: {tuning_range: [4]}"));
  CHECK_FAILS(ConfigError, "must divide the 4 ranks",
              tune_stages("sharding: {degree: 3, enable_tuning: true}", {}));
  CHECK_FAILS(
      ConfigError, "the 4 CPUs",
      Tuner(from_yaml("sharding: {degree: 8}")).tune(toy([](const Trial&) { return took(1); })));
  CHECK_FAILS(ConfigError, "Testbed", Tuner({}).tune({}));
}

TEST_CASE("a Tuner works on its own copy, and replaces only the tuned section") {
  Strategy mine = from_yaml(
      "{nproc: 2, grad_accum: 2, recompute: {no_recompute_segments: [1]},"
      " sharding: {enable: false, enable_tuning: true}}");
  const Strategy before = mine;
  const Testbed testbed =
      toy([](const Trial& trial) { return took(trial.strategy.stage() == 2 ? 1 : 2); });

  Tuner tuner(mine);
  CHECK(tuner.dist_strategy() == mine);
  CHECK(tuner.tuning_passes_name() == std::vector<std::string>{"sharding"});
  tuner.tune(testbed);
  CHECK(mine == before);
  Strategy expected = before;
  expected.sharding = ShardingHparams{.stage = 2};
  CHECK(tuner.dist_strategy() == expected);

  mine.tuning.run_after_tuning = false;
  Tuner idle(mine);
  CHECK(idle.tune(testbed).best->strategy.stage() == 2);
  CHECK(idle.dist_strategy() == mine);
}

TEST_CASE("stages are tried from the highest, until memory runs out") {
  const std::string yaml = "sharding: {enable_tuning: true}\n";
  const std::string prefix = "trial-sharding-stage";
  const std::map<int, TrialResult> level{{3, took(2)}, {2, took(1)}, {1, took(1)}, {0, took(3)}};
  const TuningResult all = tune_stages(yaml, level);
  CHECK(names(all, prefix) == "3 2 1 0");
  CHECK(all.best->name == prefix + "2");
  CHECK(all.notices.empty());

  const TuningResult tight = tune_stages(yaml, {{3, crashed()}, {2, took(5)}, {1, no_room()}});
  CHECK(names(tight, prefix) == "3 2 1");
  CHECK(tight.best->name == prefix + "2");
  CHECK(tight.trials[0].result->score() == -1);
  CHECK(tight.trials[1].result->score() == 0.2);

  CHECK(!tune_stages(yaml, {{3, crashed()}, {2, no_room()}}).best);
  CHECK(names(tune_stages("sharding: {enable_tuning: true, tuning_range: [0, 2, 0]}", level),
              prefix) == "2 0");

  const TuningResult capped = tune_stages(yaml + "tuning: {max_num_trial: 2}", level);
  CHECK(names(capped, prefix) == "3 2");
  CHECK(notices(capped) == Contains("max_num_trial"));
  CHECK(capped.was_cut_short);
  CHECK(!all.was_cut_short);
  const TuningResult impatient = tune_stages(yaml + "tuning: {early_stop: 1}", level);
  CHECK(names(impatient, prefix) == "3 2 1");
  CHECK(notices(impatient) == Contains("early_stop"));
  CHECK(names(tune_stages(yaml + "tuning: {early_stop: 0}", level), prefix) == "3 2 1 0");
}

TEST_CASE("recompute tries all, then none, then bisects without a repeat") {
  const std::string prefix = "trial-recompute-";
  const TuningResult five =
      tune_segments([](int kept) { return kept <= 5 ? took(9 - kept) : no_room(); });
  CHECK(names(five, prefix) ==
        "all-segments none-segments part-segments-idx4 part-segments-idx6 part-segments-idx5");
  CHECK(five.best->strategy.recompute ==
        RecomputeHparams{.no_recompute_segments = {0, 1, 2, 3, 4}});

  // A crash does not count as fitting, and the fastest wins, not the last.
  const TuningResult crashing =
      tune_segments([](int kept) { return kept <= 2 ? took(1 + kept) : crashed(); });
  CHECK(names(crashing, prefix) ==
        "all-segments none-segments part-segments-idx4 part-segments-idx2 part-segments-idx3");
  CHECK(crashing.best->name == prefix + "all-segments");

  const TuningResult roomy = tune_segments([](int kept) { return took(9 - kept); });
  CHECK(names(roomy, prefix) == "all-segments none-segments");
  CHECK(!roomy.best->strategy.recompute->enable);

  const TuningResult hopeless = tune_segments([](int /*kept*/) { return no_room(); });
  CHECK(names(hopeless, prefix) == "all-segments");
  CHECK(!hopeless.best);

  const TuningResult unmarked = tune_segments([](int /*kept*/) { return took(1); }, 0);
  CHECK(unmarked.trials.empty());
  CHECK(!unmarked.best);
  CHECK(notices(unmarked) == Contains("marks no segments"));
}

TEST_CASE("the joint search finds an exhaustive search's best in few trials") {
  for (const int64_t limit : {1000 * mib, 300 * mib, 200 * mib, 110 * mib}) {
    CAPTURE(limit);
    const TuningResult exhaustive =
        Tuner(from_yaml("tuning: {prune: false, max_num_trial: 1000}")).tune(as_predicted(limit));
    CHECK(exhaustive.untried.empty());
    std::set<std::string> distinct;
    for (const Trial& trial : exhaustive.trials) distinct.insert(trial.name);
    // By ranks: thread counts x stages x recompute plans x microbatch sizes.
    CHECK(distinct.size() == (3 * 1 * 3 * 6) + (2 * 4 * 3 * 5) + (1 * 4 * 3 * 4));

    const TuningResult pruned = Tuner({}).tune(as_predicted(limit));
    CHECK(pruned.best->name == exhaustive.best->name);
    const auto repeats = std::ranges::count_if(pruned.trials, [](const Trial& trial) {
      return trial.name.find("-again") != std::string::npos;
    });
    CHECK(std::ssize(pruned.trials) - repeats <= 10);
    // Two rounds of four settle it, when timings repeat exactly.
    CHECK(repeats <= 8);

    const TuningResult predicted =
        Tuner(from_yaml("tuning: {mode: COSTMODEL}")).tune(as_predicted(limit));
    CHECK(predicted.trials.empty());
    CHECK(predicted.best->predicted->peak_bytes <= limit);
    CHECK(predicted.best->name == Tuner({}).tune(as_predicted(limit / 1.1)).best->name);
  }
}

TEST_CASE("the joint search trusts measurements over predictions") {
  // Threads turn out to scale badly, and everything needs 8% less than predicted.
  Testbed testbed = toy([](const Trial& trial) {
    if (trial.predicted->peak_bytes * 0.92 > 310 * mib) return no_room();
    return took(trial.predicted->step_seconds * trial.strategy.threads(4));
  });
  testbed.memory_limit = 310 * mib;
  CHECK(Tuner({}).tune(testbed).best->name == "trial-n4-t1-stage0-recompute0-mb8");

  const TuningResult broken =
      Tuner(from_yaml("{nproc: 1, num_threads: 1}")).tune(toy([](const Trial&) {
        return crashed();
      }));
  CHECK(!broken.best);
  CHECK(broken.trials.size() == 3);

  const TuningResult hopeless = Tuner({}).tune(as_predicted(10 * mib));
  CHECK(!hopeless.best);
  CHECK(names(hopeless, "trial-") == "n4-t1-stage3-recompute8-mb1");
  CHECK(!Tuner(from_yaml("tuning: {mode: COSTMODEL}")).tune(as_predicted(10 * mib)).best);
}

TEST_CASE("one lucky timing does not win the joint search") {
  // Two threads are 10% faster than four, but the very first trial meets an idle machine.
  const auto tune = [](const std::string& more) {
    bool first = true;
    return Tuner(from_yaml(
                     "{nproc: 1, grad_accum: 2, recompute: {}, tuning: {dimensions: [threads], " +
                     more + "}}"))
        .tune(toy([&](const Trial& trial) {
          if (trial.strategy.threads(4) < 4)
            return took(trial.strategy.threads(4) == 2 ? 1.0 : 2.0);
          return took(std::exchange(first, false) ? 0.95 : 1.1);
        }));
  };
  CHECK(tune("").best->strategy.num_threads == 2);
  CHECK(tune("max_num_trial: 4").best->strategy.num_threads == 4);
}

TEST_CASE("a kill or a timeout rules out only what needs as much memory") {
  const auto failing_above = [](int64_t limit, TrialStatus status) {
    return toy([=](const Trial& trial) {
      return trial.predicted->peak_bytes > limit ? TrialResult{.status = status}
                                                 : TrialResult{.cost = *trial.predicted};
    });
  };
  for (const std::string yaml : {"{nproc: 1, num_threads: 1}", "{}"}) {
    for (const TrialStatus status : {TrialStatus::failed, TrialStatus::timed_out}) {
      CAPTURE(yaml);
      const TuningResult killed = Tuner(from_yaml(yaml)).tune(failing_above(285 * mib, status));
      REQUIRE(killed.best);
      CHECK(killed.best->name == Tuner(from_yaml(yaml)).tune(as_predicted(285 * mib)).best->name);
      CHECK(Tuner(from_yaml(yaml)).tune(failing_above(0, status)).trials.size() == 3);
    }
  }

  // The lean trial that checks two kills is too slow, which says nothing of the others.
  const TuningResult mixed = Tuner(from_yaml("nproc: 1")).tune(toy([](const Trial& trial) {
    if (trial.strategy.microbatch_size(batch) == 1) return TrialResult{TrialStatus::timed_out};
    return trial.predicted->peak_bytes > 285 * mib ? crashed() : took(1);
  }));
  CHECK(mixed.best);

  // Several ranks crash however lean they are: three trials at most for each count and stage.
  const TuningResult alone = Tuner({}).tune(toy([](const Trial& trial) {
    return trial.strategy.ranks() > 1 ? crashed() : TrialResult{.cost = *trial.predicted};
  }));
  CHECK(alone.best->name == "trial-n1-t4-stage0-recompute0-mb32");
  CHECK(std::ranges::count_if(alone.trials, [](const Trial& trial) {
          return !trial.result->completed();
        }) <= 3 * 2 * 4);
}

TEST_CASE("on one rank the stages share one trial, and the notice comes before it") {
  std::vector<std::string> events;
  Testbed testbed = toy([&](const Trial& trial) {
    events.push_back(trial.name);
    return took(1);
  });
  testbed.on_notice = [&](std::string_view text) { events.emplace_back(text); };
  Tuner(from_yaml("sharding: {enable_tuning: true}")).tune(testbed);
  REQUIRE(events.size() == 2);
  CHECK(events[0] == Contains("no effect on one rank"));
  CHECK(events[1] == "trial-sharding-stage0");
}

TEST_CASE("what the user has set stays fixed, unless it is listed") {
  const auto varied = [](const std::string& yaml, bool couples_samples = false) {
    Strategy strategy = from_yaml(yaml);
    strategy.tuning.mode = TuningMode::cost_model;
    Testbed testbed = toy({});
    testbed.calibrate = [&](const detail::CalibrationPlan& plan) {
      detail::Calibration calibration = toy_calibration(segments, plan);
      calibration.loss_couples_samples = couples_samples;
      return calibration;
    };
    std::map<std::string, std::set<int64_t>> seen;
    for (const Trial& trial : Tuner(strategy).tune(testbed).untried) {
      const Strategy& chosen = trial.strategy;
      seen["stage"].insert(chosen.sharding ? chosen.sharding->stage : 0);
      seen["recompute"].insert(chosen.recomputed_segments(segments));
      seen["microbatch"].insert(chosen.device_train_microbatch_size.value_or(CountOrAuto{}).count);
      seen["threads"].insert(chosen.num_threads.value_or(0));
      seen["ranks"].insert(chosen.ranks());
    }
    std::erase_if(seen, [](const auto& entry) { return entry.second.size() == 1; });
    return fmt::to_string(fmt::join(std::views::keys(seen), " "));
  };
  CHECK(varied("{}") == "microbatch ranks recompute stage threads");
  CHECK(varied("{nproc: 2, num_threads: 1, grad_accum: 2}") == "recompute stage");
  CHECK(varied("{sharding: {stage: 2}, recompute: {}, grad_accum: auto}") ==
        "microbatch ranks threads");
  CHECK(varied("{nproc: 2, sharding: {enable_tuning: true}, recompute: {enable_tuning: true}}") ==
        "recompute stage");
  CHECK(varied("{nproc: 2, num_threads: 1, tuning: {dimensions: [threads]}}") == "threads");
  CHECK(varied("{}", /*couples_samples=*/true) == "recompute threads");
}

TEST_CASE("keys with no effect, and a winner that changes BatchNorm's batch, get a notice") {
  const auto said = [](const std::string& yaml, int64_t limit = 1000 * mib) {
    Testbed testbed = as_predicted(limit);
    testbed.calibrate = [](const detail::CalibrationPlan& plan) {
      detail::Calibration calibration = toy_calibration(segments, plan);
      calibration.has_batch_norm = true;
      return calibration;
    };
    return notices(Tuner(from_yaml("nproc: 1\n" + yaml)).tune(testbed));
  };
  CHECK(said("").empty());
  CHECK(said("recompute: {enable: false}", 350 * mib) == Contains("from 32 samples to 8"));
  CHECK(said("sharding: {tuning_range: [1]}") == Contains("tuning_range has no effect"));
  CHECK(said("sharding: {enable_tuning: true}\ntuning: {mode: COSTMODEL}") ==
        Contains("no effect on one rank"));
  CHECK(said("tuning: {dimensions: [stage]}") == Contains("no effect on one rank"));
  CHECK(said("tuning: {dimensions: [ranks]}") == Contains("nproc have no effect"));
  CHECK(said("tuning: {mode: COSTMODEL, early_stop: 2}") == Contains("runs no trials"));
}

TEST_CASE("on GPUs the ranks take one each, threads are left alone, and a graph gets its trial") {
  Testbed testbed = toy([](const Trial& trial) {
    const bool replays =
        trial.strategy.ranks() == 1 && trial.strategy.microbatch_size(batch) == batch;
    return took(trial.predicted->step_seconds / (replays ? 10 : 1));
  });
  testbed.gpus = 2;
  testbed.machine_memory = 1000 * mib;
  testbed.calibrate = [](const detail::CalibrationPlan& plan) {
    detail::Calibration calibration = toy_calibration(segments, plan);
    // The threads make no difference, and so two ranks are predicted to be far faster.
    for (detail::Probe& probe : calibration.probes) probe.backward_seconds = 0.1 * probe.samples;
    return calibration;
  };
  CHECK(testbed.memory_of_rank({.nproc = 2}) == 1000 * mib);
  CHECK(testbed.memory_of_rank({.nproc = 3}) == 500 * mib);
  const TuningResult result = Tuner({}).tune(testbed);
  CHECK(result.trials.front().strategy.ranks() == 2);
  CHECK(result.best->strategy.ranks() == 1);
  std::set<int> rank_counts;
  for (const auto* trials : {&result.trials, &result.untried}) {
    for (const Trial& trial : *trials) {
      rank_counts.insert(trial.strategy.ranks());
      CHECK(!trial.strategy.num_threads);
    }
  }
  CHECK(rank_counts == std::set{1, 2});
}

}  // namespace composer::test::tuner_test
