#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <regex>
#include <string>
#include <thread>
#include <vector>

#include <fmt/ranges.h>

#include <composer/callbacks/loggers/mlflow.h>

#include <tests/callbacks/logger_runs.h>
#include <tests/callbacks/mock_mlflow.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::mlflow_test {

using doctest::Contains;

namespace {

constexpr const char* loss = "loss/train/total";

std::vector<int> from_to(int first, int last) {
  std::vector<int> steps(last - first + 1);
  std::iota(steps.begin(), steps.end(), first);
  return steps;
}

struct Tracked {
  MockMlflow server;
  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  MlflowLoggerHparams hparams{.tracking_uri = server.url(), .close_timeout = 60};

  TrainerOptions run(Time max_duration = 6_ba) const {
    TrainerOptions options = logged_run(max_duration, MlflowLogger::make(hparams));
    options.loggers.push_back(recorder);
    return options;
  }

  TrainerOptions run_with_images() const {
    TrainerOptions options = run(2_ba);
    options.callbacks = {
        on(Event::batch_end, [](State& state) { state.log_image({"my inputs", 1, 1, "png"}); })};
    return options;
  }

  MockMlflow::Run only_run() const {
    const auto runs = server.contents().runs;
    REQUIRE(runs.size() == 1);
    return runs[0];
  }

  std::string only_notice() const {
    REQUIRE(recorder->notices.size() == 1);
    return recorder->notices[0];
  }
};

}  // namespace

TEST_CASE_FIXTURE(Tracked, "mlflow sends the params, tags, metrics and status of a run") {
  hparams.experiment_name = "my experiment";
  hparams.tags = {R"({"team": "vision", "try": 3})"};
  hparams.ignore_metrics = {"trainer/*"};
  hparams.ignore_hyperparameters = {"save_*", "seed"};
  Trainer(run()).fit();

  auto sent = only_run();
  CHECK(server.contents().experiments == std::vector<std::string>{"my experiment"});
  CHECK(sent.name == "toy");
  CHECK(sent.status == "FINISHED");
  CHECK(sent.params["max_duration"] == "6ba");
  CHECK(!sent.params.contains("seed"));
  CHECK(sent.tags["team"] == "vision");
  CHECK(sent.tags["try"] == "3");
  CHECK(sent.steps[loss] == from_to(1, 6));
  CHECK(sent.last_values[loss].get<double>() == recorder->values(loss).back());
  CHECK(!recorder->values("trainer/device_train_microbatch_size").empty());
  CHECK(!sent.steps.contains("trainer/device_train_microbatch_size"));
  CHECK(recorder->notices.empty());
}

TEST_CASE_FIXTURE(Tracked, "mlflow stays within the server's limits") {
  const std::string long_key(300, 'k');
  const std::vector<std::string> odd_keys{"top@1",       "top#1", "/a", "a/../b", "a//b",
                                          "..",          "",      "é",  "\xff",   long_key + '1',
                                          long_key + '2'};
  TrainerOptions options = run(3_ba);
  // Each character takes six bytes in JSON, or two in UTF-8.
  std::string controls;
  std::string accents = "x";
  for (int i = 0; i < 7000; ++i) {
    controls += "\\x01";
    accents += "é";
  }
  for (int i = 0; i < 250; ++i)
    options.config += fmt::format("p{:03}: \"{}\"\n", i, i < 40 ? controls : "1");
  options.config += "accents: " + accents;
  options.callbacks = {on(Event::batch_end, [&](State& state) {
    for (int i = 0; i < 1200; ++i) state.log(fmt::format("m{}", i), i);
    for (const std::string& key : odd_keys) state.log(key, -1);
    state.log("m0", std::numeric_limits<double>::quiet_NaN());
    state.log("m1", -std::numeric_limits<double>::infinity());
  })};
  Trainer(options).fit();

  auto sent = only_run();
  CHECK(recorder->notices.empty());
  CHECK(sent.params.size() == 251);
  CHECK(sent.params["p000"].size() == 6000);
  CHECK(sent.params["accents"].size() == 5999);
  CHECK(sent.steps["m1199"] == from_to(1, 3));
  CHECK(sent.last_values["m0"].dump() == R"("NaN")");
  CHECK(sent.last_values["m1"].dump() == R"("-Infinity")");
  std::erase_if(sent.last_values, [](const auto& pair) { return pair.second != -1; });
  CHECK(sent.last_values.size() == odd_keys.size());
  for (const auto& [key, value] : sent.last_values)
    CHECK(std::regex_match(key, std::regex(R"([\w-]{1,250})")));
}

TEST_CASE_FIXTURE(Tracked, "a paused run is KILLED, and a broken one FAILED") {
  TrainerOptions options = run();
  SUBCASE("paused") {
    options.callbacks = {on(Event::epoch_end, [](State& state) { state.pause_requested = true; })};
    Trainer(options).fit();
    CHECK(only_run().status == "KILLED");
  }
  SUBCASE("broken") {
    options.callbacks = {on(Event::epoch_end, [](State&) { throw Error("broken"); })};
    CHECK_FAILS(Error, "broken", Trainer(options).fit());
    CHECK(only_run().status == "FAILED");
  }
  CHECK(only_run().steps[loss] == from_to(1, 3));
}

TEST_CASE_FIXTURE(Tracked, "an autoresume continues the same MLflow run, with each step once") {
  const Saved saved = fit_and_save(run(4_ba), 2);
  resume(run(6_ba), saved);
  auto sent = only_run();
  CHECK(sent.steps[loss] == from_to(1, 6));
  CHECK(sent.params["max_duration"] == "4ba");
  CHECK(sent.tags["resumed_with.max_duration"] == "6ba");
  CHECK(!sent.tags.contains("resumed_with.seed"));
  CHECK(recorder->notices.empty());
}

TEST_CASE_FIXTURE(Tracked, "a checkpoint loaded under another name starts another MLflow run") {
  const Saved saved = fit_and_save(run(4_ba), 4);
  resume(run(5_ba), saved, Start::loaded);
  CHECK(only_run().steps[loss] == from_to(1, 5));
  hparams.run_name = "fork";
  resume(run(6_ba), saved, Start::loaded);
  CHECK(server.contents().runs.at(1).steps[loss] == from_to(5, 6));
}

TEST_CASE_FIXTURE(Tracked, "launching a finished run again contacts nobody") {
  const Saved saved = fit_and_save(run(), 6);
  const int requests = server.requests();
  resume(run(), saved);
  CHECK(server.requests() == requests);
}

TEST_CASE_FIXTURE(Tracked, "an evaluation alone is a finished run") {
  TrainerOptions options = run();
  options.val_data = toy_data(4);
  Trainer(options).eval();
  CHECK(only_run().steps["metrics/eval/Accuracy"] == std::vector{0});
  CHECK(only_run().status == "FINISHED");
}

TEST_CASE_FIXTURE(Tracked, "flush sends what has gathered") {
  hparams.flush_interval = 3600;
  const TrainerOptions options = run();
  Trainer trainer(options);
  for (int batch = 1; batch < 4; ++batch) {
    trainer.step();
    options.loggers[0]->flush();
    wait_until([&] {
      auto runs = server.contents().runs;
      return !runs.empty() && runs[0].steps[loss] == from_to(1, batch);
    });
  }
  CHECK(only_run().status == "RUNNING");
}

TEST_CASE_FIXTURE(Tracked, "an outage gives one notice, and the server then catches up") {
  int status = 0;
  SUBCASE("away") { status = 503; }
  SUBCASE("busy") { status = 429; }
  SUBCASE("unauthorised") { status = 401; }
  server.condition = status;
  Trainer trainer(run());
  trainer.step();
  wait_until([&] { return server.requests() >= 3; });
  trainer.fit();
  CHECK(only_notice() == Contains(fmt::format("status {}: the mock says no", status).c_str()));

  server.condition = MockMlflow::working;
  trainer.close();
  CHECK(only_run().steps[loss] == from_to(1, 6));
  CHECK(recorder->notices.size() == 1);
}

TEST_CASE_FIXTURE(Tracked, "a run whose creation was not confirmed is not created twice") {
  server.loses_creation = true;
  Trainer(run()).fit();
  CHECK(only_run().steps[loss] == from_to(1, 6));
}

TEST_CASE_FIXTURE(Tracked, "training ends while the server hangs") {
  server.condition = MockMlflow::hanging;
  hparams.close_timeout = 0.05;
  hparams.ignore_metrics = {"[!l]*"};
  Trainer trainer(run());
  trainer.step();
  wait_until([&] { return server.requests() == 1; });
  trainer.fit();
  trainer.close();
  CHECK(server.requests() == 1);
  CHECK(only_notice() == Contains("6 values, the run's status and 0 images unsent"));
}

TEST_CASE_FIXTURE(Tracked, "a full queue drops its oldest values") {
  server.condition = 503;
  hparams.max_queued_values = 4;
  hparams.ignore_metrics = {"[!l]*"};
  Trainer trainer(run(10_ba));
  trainer.fit();
  server.condition = MockMlflow::working;
  trainer.close();
  CHECK(only_run().steps[loss] == from_to(7, 10));
  CHECK(fmt::format("{}", fmt::join(recorder->notices, "")) == Contains("max_queued_values"));
}

TEST_CASE_FIXTURE(Tracked, "values that the server refuses do not hold up the rest") {
  server.metrics_condition = 400;
  Trainer(run_with_images()).fit();
  CHECK(only_notice() == Contains("refused some values"));
  CHECK(only_run().status == "FINISHED");
  CHECK(server.contents().artifacts.size() == 2);
}

TEST_CASE_FIXTURE(Tracked, "images become artifacts") {
  Trainer(run_with_images()).fit();
  CHECK(server.contents().artifacts.at("/api/2.0/mlflow-artifacts/artifacts/7/0/artifacts/images/"
                                       "my%20inputs/000000002.png") == "png");
}

TEST_CASE_FIXTURE(Tracked, "a server that takes no images still gets the metrics") {
  SUBCASE("not served") { server.artifact_root = "s3://bucket"; }
  SUBCASE("broken") { server.artifacts_condition = 500; }
  Trainer(run_with_images()).fit();
  CHECK(only_notice() == Contains("takes no images"));
  CHECK(server.contents().artifacts.empty());
  CHECK(only_run().steps[loss] == from_to(1, 2));
}

TEST_CASE_FIXTURE(Tracked, "credentials come from the environment, and are not shown") {
  hparams.tracking_uri.reset();
  const ScopedVariable uri("MLFLOW_TRACKING_URI", server.url() + "/");
  const ScopedVariable token("MLFLOW_TRACKING_TOKEN", "secret\n");
  Trainer(run()).fit();
  CHECK(server.contents().last_head == Contains("Authorization: Bearer secret\r\n"));

  const ScopedVariable user("MLFLOW_TRACKING_USERNAME", "me");
  const ScopedVariable password("MLFLOW_TRACKING_PASSWORD", "secret");
  Trainer(run()).fit();
  CHECK(server.contents().last_head == Contains("Authorization: Basic bWU6c2VjcmV0\r\n"));

  const ScopedVariable uri_with_password("MLFLOW_TRACKING_URI",
                                         "http://me:secret@" + server.url().substr(7));
  server.loses_creation = true;
  Trainer(run()).fit();
  CHECK(only_notice() == Contains(server.url().c_str()));
  CHECK(only_notice().find("secret") == std::string::npos);
}

TEST_CASE("mlflow needs the address of a server") {
  const ScopedVariable empty("MLFLOW_TRACKING_URI", "");
  CHECK_FAILS(ConfigError, "set tracking_uri or MLFLOW_TRACKING_URI", MlflowLogger::make());
  for (const char* uri : {"./mlruns", "sqlite:///mlflow.db", "file:///mlruns", "databricks"}) {
    CHECK_FAILS(ConfigError, "not the address of a server",
                MlflowLogger::make({.tracking_uri = uri}));
  }
  CHECK_FAILS(ConfigError, "holds credentials",
              MlflowLogger::make({.tracking_uri = "http://a:b@localhost"}));
  const ScopedVariable folder("MLFLOW_TRACKING_URI", "./mlruns");
  CHECK_FAILS(ConfigError, "MLFLOW_TRACKING_URI is not", MlflowLogger::make());
}

}  // namespace composer::test::mlflow_test
