#include <map>
#include <sstream>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/loggers/jsonl.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/callbacks/memory_monitor.h>
#include <composer/callbacks/nan_monitor.h>
#include <composer/callbacks/profiler.h>
#include <composer/callbacks/runtime_estimator.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/callbacks/system_metrics_monitor.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/kernels/detail/streams.h>

#include <tests/device/gpu/graph_runs.h>
#include <tests/device/simulator/simulator.h>

namespace composer::test::monitors_test {
namespace {

using doctest::Approx;
using nlohmann::json;

TrainerOptions monitored_run(Time max_duration, std::vector<std::shared_ptr<Callback>> callbacks) {
  TrainerOptions options = toy_run_on_device(max_duration, 800);
  options.callbacks = std::move(callbacks);
  return options;
}

int64_t waits_in(Trainer& trainer, int steps) {
  const simulator::Counts before = simulator::counts();
  for (int i = 0; i < steps; ++i) trainer.step();
  return (simulator::counts() - before).waits;
}

}  // namespace

TEST_CASE("memory_monitor and system_metrics_monitor see a tensor on the GPU come and go") {
  constexpr int64_t bytes = 1 << 26;
  at::Tensor held;
  const auto hold_in_second_batch = on(Event::before_dataloader, [&](State& state) {
    held = at::empty(state.timestamp.batch == 1 ? bytes : 0,
                     at::dtype(at::kByte).device(state.device));
  });
  WatchedRun run(
      without_graphs(monitored_run(3_ba, {hold_in_second_batch, MemoryMonitor::make(),
                                          SystemMetricsMonitor::make({.interval_seconds = 0})})));
  detail::restart_gpu_memory_peaks(test_device());
  const Recorder& log = *run.fit().recorder;
  const std::vector<double> in_use = log.values("memory/current_allocated_mem");
  CHECK((in_use.at(1) - in_use.at(2)) * 1e9 == Approx(bytes).epsilon(0.01));
  CHECK(log.values("memory/peak_allocated_mem").at(2) >= in_use.at(1));
  CHECK(log.values("memory/current_reserved_mem").at(2) >= in_use.at(1));
  CHECK(log.values("gpu_memory_used").at(1) >= bytes);
  CHECK(log.values("gpu_memory_total").at(1) == detail::gpu_memory_limit(test_device()));
}

TEST_CASE("with the command's loggers and the monitors, only writing the log waits, and once") {
  const TemporaryFolder folder;
  TrainerOptions options = monitored_run(
      150_ba, {SpeedMonitor::make({.window_size = 5}), RuntimeEstimator::make(),
               MemoryMonitor::make(), SystemMetricsMonitor::make(), GradMonitor::make()});
  options.loggers = {ProgressBar::make(), JsonlLogger::make({}, {folder.path()})};
  const detail::Stopwatch watch;
  WatchedRun run(options);
  waits_in(*run.trainer, 10);
  const int64_t waits = waits_in(*run.trainer, 120);
  // The log is written every 100 batches and once a second, and the bar is drawn as often.
  CHECK(waits <= 1 + (2 * static_cast<int64_t>(watch.seconds())));
  CHECK(run.fit().watch->replayed.size() > 140);

  std::map<std::string, std::vector<double>> written;
  std::istringstream lines(detail::read_file(folder / "metrics.jsonl", 1 << 26));
  for (std::string line; std::getline(lines, line);) {
    const json values = json::parse(line);
    for (const auto& item : values.items()) written[item.key()].push_back(item.value());
  }
  for (const char* key : {"loss/train/total", "grad_l2_norm/step", "time/train"}) {
    CHECK(written[key].size() == 150);
    CHECK(written[key] == run.recorder->values(key));
  }
  CHECK(std::ranges::adjacent_find(written["time/train"], std::greater_equal()) ==
        written["time/train"].end());
}

TEST_CASE("nan_monitor waits twice a step" * doctest::skip(!simulator::is_installed())) {
  Trainer trainer(monitored_run(20_ba, {NaNMonitor::make()}));
  waits_in(trainer, 10);
  CHECK(waits_in(trainer, 1) == 2);
}

TEST_CASE("the profiler shows phases and outermost operators on the GPU's stream, unwaited") {
  const TemporaryFolder folder;
  const ProfilerHparams hparams{.schedule =
                                    CyclicSchedule::with({.wait = 10, .warmup = 0, .active = 3})};
  Trainer trainer(monitored_run(15_ba, {Profiler::make(hparams, {folder.path()})}));
  waits_in(trainer, 10);
  CHECK(waits_in(trainer, 2) == 0);
  trainer.fit();

  const json events = json::parse(detail::read_file(folder / "traces/merged_trace.json", 1 << 26))
                          .at("traceEvents");
  std::map<json, std::string> threads;
  std::map<std::string, std::vector<json>> on_streams;
  for (const json& event : events) {
    if (event.at("name") == "thread_name") threads[event.at("tid")] = event.at("args").at("name");
    if (event.at("ph") == "X" && threads.at(event.at("tid")).starts_with("GPU stream")) {
      on_streams[event.at("name")].push_back(event);
    }
  }
  REQUIRE(on_streams["forward"].size() == 3);
  REQUIRE(on_streams["aten::addmm"].size() == 6);
  CHECK(!on_streams["aten::t"].empty());
  CHECK(on_streams["aten::transpose"].empty());
  CHECK(on_streams["aten::tanh_backward"].size() == 3);
  const json& forward = on_streams["forward"].front();
  const double delay =
      on_streams["aten::addmm"].front().at("ts").get<double>() - forward.at("ts").get<double>();
  CHECK(delay >= 0);
  CHECK(delay <= forward.at("dur").get<double>());
}

TEST_CASE("checkpoints and exports hold their batch's weights, on any stream") {
  const TemporaryFolder folder;
  const c10::StreamGuard guard(detail::new_stream(test_device()));
  std::map<int64_t, NamedTensors> weights;
  const auto keep_weights = on(Event::batch_end, [&](State& state) {
    for (const auto& named : state.model->save_state()) {
      weights[state.timestamp.batch][named.first] = named.second.clone();
    }
  });
  trained_weights(monitored_run(
      9_ba, {keep_weights, ExportForInference::make({}, {folder.path()}),
             CheckpointSaver::make({.folder = folder.path().string(), .save_interval = 6_ba})}));

  const auto check = [&](const char* file, int64_t batch) {
    const NamedTensors saved = read_safetensors(folder / file);
    for (const auto& named : weights.at(batch)) {
      CHECK(saved.at(named.first).equal(named.second.cpu()));
    }
  };
  check("ep0-ba6/model.safetensors", 6);
  check("ep0-ba9/model.safetensors", 9);
  check("model.safetensors", 9);
}

}  // namespace composer::test::monitors_test
