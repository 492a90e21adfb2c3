#include <algorithm>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include <composer/algorithms/label_smoothing.h>
#include <composer/base/detail/files.h>
#include <composer/callbacks/lr_monitor.h>
#include <composer/callbacks/profiler.h>
#include <composer/kernels/allocator.h>
#include <composer/run/assemble.h>

#include <tests/callbacks/monitoring.h>

#include <tests/support/test.h>

namespace composer::test::profiler_test {

using nlohmann::json;

namespace {

struct ReadTrace {
  json events;

  explicit ReadTrace(const std::filesystem::path& path)
      : events(json::parse(detail::read_file(path, 1 << 26)).at("traceEvents")) {}
  explicit ReadTrace(const TemporaryFolder& run) : ReadTrace(run / "traces/merged_trace.json") {}

  /// Counters and metadata have no category.
  std::vector<json> find(const std::string& category, const std::string& name) const {
    std::vector<json> found;
    for (const json& event : events) {
      if (event.value("cat", "") == category && event.at("name") == name) found.push_back(event);
    }
    return found;
  }

  /// What a viewer requires: on each thread, spans are nested or apart.
  bool nests() const {
    std::map<int64_t, std::vector<int64_t>> open_ends;
    for (const json& event : events) {
      if (event.at("ph") != "X") continue;
      const int64_t start = std::llround(event.at("ts").get<double>() * 1000);
      const int64_t end = start + std::llround(event.at("dur").get<double>() * 1000);
      std::vector<int64_t>& ends = open_ends[event.at("tid").get<int64_t>()];
      while (!ends.empty() && ends.back() <= start) ends.pop_back();
      if (!ends.empty() && ends.back() < end) return false;
      ends.push_back(end);
    }
    return true;
  }
};

std::shared_ptr<Profiler> profiler(const TemporaryFolder& run,
                                   const CyclicScheduleHparams& schedule = {},
                                   ProfilerHparams hparams = {}) {
  hparams.schedule = CyclicSchedule::with(schedule);
  return Profiler::make(hparams, {run.path()});
}

}  // namespace

TEST_CASE("the cyclic schedule picks Composer's active batches") {
  const auto picks = [](const CyclicScheduleHparams& hparams) {
    std::string marks;
    for (int batch = 0; batch < 14; ++batch) {
      marks += CyclicSchedule(hparams).records(batch) ? 'x' : '.';
    }
    return marks;
  };
  CHECK(picks({}) == ".xxxx.........");
  CHECK(picks({.skip_first = 1, .wait = 1, .active = 2, .repeat = 2}) == "...xx..xx.....");
  CHECK(picks({.active = 2, .repeat = 0}) == ".xx.xx.xx.xx.x");
}

TEST_CASE("one trace holds phases, plugins, the loader's threads, operators and counters") {
  install_cpu_allocator();
  const TemporaryFolder run;
  const auto options = [] {
    TrainerOptions toy = toy_run(2_ep);
    toy.val_data = toy_data(8);
    toy.algorithms = {LabelSmoothing::make()};
    toy.hparams.dataloader.num_workers = 1;
    return toy;
  };
  const TrainerOptions profiled = options();
  watch(profiled, {profiler(run, {}, {.sys_prof_memory = true, .torch_prof_record_shapes = true}),
                   LRMonitor::make()});
  CHECK(weights_of(*profiled.model).equal(trained_weights(options())));

  const ReadTrace trace(run);
  CHECK(trace.nests());
  // Two of each epoch's three batches, and the evaluation's two after them.
  for (const char* phase : {"dataloader", "batch", "forward", "loss", "backward", "optimizer",
                            "eval_batch", "eval_forward"}) {
    CAPTURE(phase);
    CHECK(trace.find("phase", phase).size() == 4);
  }
  CHECK(trace.find("algorithm", "label_smoothing").size() == 8);
  CHECK(!trace.find("callback", "lr_monitor").empty());
  CHECK(!trace.find("logger", "in_memory").empty());
  CHECK(trace.find("loader", "wait").size() == 8);
  CHECK(!trace.find("cpu_op", "AddmmBackward0").empty());
  CHECK(!trace.find("", "memory").empty());
  CHECK(!trace.find("", "tensors").empty());

  const json product = trace.find("cpu_op", "aten::addmm").at(0).at("args");
  CHECK(product.at("flops").get<int>() == 2 * 4 * 3 * 8);
  CHECK(product.at("Input Dims").dump() == "[[8],[4,3],[3,8],[],[]]");

  std::map<int64_t, std::string> threads;
  for (const json& event : trace.find("", "thread_name")) {
    threads[event.at("tid").get<int64_t>()] = event.at("args").at("name").get<std::string>();
  }
  CHECK(threads.at(trace.find("loader", "make_batch").at(0).at("tid").get<int64_t>()) == "loader");
  CHECK(threads.at(trace.find("phase", "batch").at(0).at("tid").get<int64_t>()) == "training");
  CHECK(!at::hasGlobalCallbacks());
}

TEST_CASE("a trace is whole after each cycle and after a failure, and an earlier one is kept") {
  const TemporaryFolder run;
  run.write("traces/merged_trace.json", "earlier");
  TrainerOptions options = toy_run(1_ep, /*samples=*/40);
  options.callbacks = {profiler(run, {.active = 1, .repeat = 0}),
                       on(Event::before_backward, [](State& state) {
                         if (state.timestamp.batch == 3) throw Error("broken");
                       })};
  Trainer trainer(options);
  trainer.step();
  trainer.step();
  CHECK(ReadTrace(run).find("phase", "forward").size() == 1);
  CHECK_FAILS(Error, "broken", trainer.fit());
  trainer.close();
  CHECK(ReadTrace(run).find("phase", "forward").size() == 2);
  CHECK(ReadTrace(run).nests());
  CHECK(detail::read_file(run / "traces/merged_trace.1.json", 100) == "earlier");
}

TEST_CASE("the profiler says when it records nothing, or stops at its limit") {
  const TemporaryFolder run;
  CHECK(watch(toy_run(2_ep), {profiler(run, {.wait = 5})})->notices().at(0) ==
        doctest::Contains("picked no batch"));
  CHECK(watch(toy_run(2_ep), {profiler(run, {}, {.max_events = 50})})->notices().at(0) ==
        doctest::Contains("raise max_events"));
  CHECK(ReadTrace(run).events.size() < 60);
  CHECK_FAILS(ConfigError, "two profilers", watch(toy_run(2_ep), {profiler(run), profiler(run)}));
}

TEST_CASE("the top-level profiler key takes Composer's map") {
  const TemporaryFolder folder;
  const std::string keys = fmt::format(
      "max_duration: 2ba\nrun_name: mine\nprofiler:\n  schedule: {{cyclic: {{warmup: 0}}}}\n"
      "  trace_handlers:\n    - json: {{folder: '{}/{{run_name}}', "
      "merged_trace_filename: 'rank{{rank}}.json'}}\n",
      folder.path().string());
  trained_weights(assemble(image_run("mlp", "[5]", 16, keys)));
  CHECK(ReadTrace(folder / "mine/rank0.json").find("cpu_op", "composer::linear").size() == 2 * 3);
  CHECK_FAILS(ConfigError, "keep one of them",
              image_run("mlp", "[5]", 16, keys + "callbacks: [profiler]"));
}

}  // namespace composer::test::profiler_test
