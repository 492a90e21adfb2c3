#include <limits>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/callbacks/loggers/in_memory.h>
#include <composer/callbacks/loggers/jsonl.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/optim/schedulers.h>

#include <tests/callbacks/logger_runs.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::callbacks_test {

using doctest::Approx;

TEST_CASE("lr_monitor logs the rate that each batch used, for each group") {
  const auto history = InMemoryLogger::make();
  TrainerOptions options = toy_run(2_ba);
  options.optimizer = SGD::with({.lr = 1, .grouping = {.param_groups = {{{"*.bias"}, 0.5}}}});
  options.schedulers = {LinearDecay::make()};
  options.callbacks = {LRMonitor::make()};
  options.loggers = {history};
  Trainer(options).fit();
  CHECK(history->values("lr-SGD/group0") == std::vector{1.0, 0.5});
  CHECK(history->values("lr-SGD/group1") == std::vector{0.5, 0.25});
  CHECK(history->history("lr-SGD/group0").back().time.batch == 2);
}

TEST_CASE("speed_monitor reports the rates of its window once that is full") {
  const auto monitor = SpeedMonitor::make({.window_size = 2, .time_unit = ClockUnit::minutes});
  Trainer trainer(toy_run(1_ba));
  State& state = trainer.state();
  Recorder recorder;
  for (const double seconds : {1, 3, 2}) {
    monitor->on(Event::batch_start, state);
    state.timestamp.finish_batch(10, 100, seconds);
    monitor->on(Event::batch_end, state);
    recorder.write(std::exchange(state.record, {}));
  }
  CHECK(recorder.values("throughput/samples_per_sec") == std::vector{5.0, 4.0});
  CHECK(recorder.values("throughput/device/tokens_per_sec") == std::vector{50.0, 40.0});
  CHECK(recorder.values("time/train").back() == Approx(0.1));
}

TEST_CASE("in_memory keeps only its level") {
  const auto history = InMemoryLogger::make({.log_level = LogLevel::epoch});
  TrainerOptions options = toy_run(2_ep);
  options.val_data = toy_data(5, {.drop_last = true});
  options.loggers = {history};
  Trainer(options).fit();
  CHECK(history->values("loss/train/total").empty());
  CHECK(history->values("metrics/eval/Accuracy").size() == 2);
  CHECK(history->notices().at(0) == doctest::Contains("'eval' leaves out 1 samples"));
}

TEST_CASE("jsonl writes one valid object a batch, and keeps an earlier file") {
  const TemporaryFolder folder;
  const auto path = folder.write("log.jsonl", "earlier");
  const std::string odd_key = "a \"quoted\"\nkey é";
  TrainerOptions options = toy_run(1_ep);
  options.val_data = toy_data(4);
  options.callbacks = {on(Event::batch_end, [&](State& state) {
    state.log(odd_key, std::numeric_limits<double>::quiet_NaN());
  })};
  options.loggers = {JsonlLogger::make({.filename = path})};
  Trainer trainer(options);
  trainer.fit();

  std::vector<nlohmann::json> lines;
  for (const std::string& line : lines_of(path)) lines.push_back(nlohmann::json::parse(line));
  REQUIRE(lines.size() == 3);
  CHECK(lines[2].at("time/batch").get<int>() == 3);
  CHECK(lines[2].at("loss/train/total").get<double>() == trainer.state().loss.read());
  CHECK(lines[2].contains("metrics/eval/Accuracy"));
  CHECK(lines[0].at(odd_key).is_null());
  CHECK(detail::read_file(folder / "log.1.jsonl", 100) == "earlier");
}

TEST_CASE("a full disk is an error that names the file") {
  TrainerOptions options = toy_run(1_ba);
  options.loggers = {JsonlLogger::make({.filename = "/dev/full"})};
  CHECK_FAILS(DataError, "/dev/full: No space left", Trainer(options).fit());
}

}  // namespace composer::test::callbacks_test
