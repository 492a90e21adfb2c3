#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/callbacks/activation_monitor.h>
#include <composer/callbacks/export_for_inference.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/image_visualizer.h>
#include <composer/callbacks/memory_monitor.h>
#include <composer/callbacks/nan_monitor.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/callbacks/optimizer_monitor.h>
#include <composer/callbacks/profiler.h>
#include <composer/callbacks/runtime_estimator.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/callbacks/system_metrics_monitor.h>
#include <composer/callbacks/threshold_stopper.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/callbacks/monitoring.h>
#include <tests/callbacks/ranked_runs.h>
#include <tests/support/ranks.h>

#include <tests/support/test.h>

namespace composer::test::ranked_callbacks_test {

namespace fs = std::filesystem;

namespace {

/// Trains on images of 1 x 3 pixels, with every callback that observes.
std::shared_ptr<InMemoryLogger> observe(TrainerOptions options, const fs::path& folder) {
  const at::Tensor inputs = at::arange(22 * 3, at::kFloat).square().sin().view({22, 1, 3});
  options.train_data = TensorDataset::make(inputs, inputs.flatten(1).argmax(1), {true, false});
  const Callback::Context context{folder};
  return watch(std::move(options),
               {GradMonitor::make({true}), OptimizerMonitor::make({.batch_log_interval = 1}),
                NormMonitor::make({2_ba}), NaNMonitor::make(), ActivationMonitor::make({2_ba}),
                SpeedMonitor::make({.window_size = 1}), RuntimeEstimator::make(),
                MemoryMonitor::make({.dist_aggregate_batch_interval = 3}),
                SystemMetricsMonitor::make(), ImageVisualizer::make({}, context),
                ExportForInference::make({}, context), Profiler::make({}, context)});
}

void check_logs(const InMemoryLogger& ranked, const InMemoryLogger& alone) {
  int compared = 0;
  for (const std::string& key : alone.keys()) {
    CAPTURE(key);
    if (key.starts_with("cpu_") || key.starts_with("disk_") || key.starts_with("network_"))
      continue;
    CHECK(batches_of(ranked, key) == batches_of(alone, key));
    if (key.find("l2_norm/") == std::string::npos && !key.starts_with("Vars/")) continue;
    if (key.starts_with("activations/")) continue;
    CHECK(at::tensor(ranked.values(key)).allclose(at::tensor(alone.values(key)), 1e-3, 1e-6));
    ++compared;
  }
  // Five norms of each of 9 parameters, two of all gradients, and the model's 12 named tensors.
  CHECK(compared == (5 * 9) + 2 + 12);

  const auto per_batch = [](const InMemoryLogger& log, const std::string& things) {
    return at::tensor(log.values("throughput/" + things + "_per_sec")) /
           at::tensor(log.values("throughput/batches_per_sec"));
  };
  CHECK(per_batch(ranked, "samples").allclose(at::tensor({5., 5., 5., 5., 2., 5., 5.})));
  CHECK(per_batch(ranked, "flops").allclose(per_batch(alone, "flops")));
}

void check_memory_summaries(const InMemoryLogger& log) {
  const std::string key = "memory/peak_resident_mem";
  CHECK(batches_of(log, key + "_avg") == std::vector<int64_t>{1, 4, 7});
  for (const char* between : {"", "_avg"}) {
    CHECK(log.values(key + "_min").back() <= log.values(key + between).back() + 1e-9);
    CHECK(log.values(key + "_max").back() >= log.values(key + between).back() - 1e-9);
  }
  CHECK(log.values(key + "_min").back() > 0);
}

std::set<std::string> files_under(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    names.insert(entry.path().lexically_relative(folder));
  }
  return names;
}

void check_files(const fs::path& ranked, const fs::path& alone, int ranks) {
  CHECK(files_under(ranked) == files_under(alone));
  const NamedTensors weights = read_safetensors(ranked / "model.safetensors");
  const NamedTensors expected = read_safetensors(alone / "model.safetensors");
  CHECK(!expected.empty());
  for (const auto& item : expected) {
    REQUIRE(weights.at(item.first).sizes() == item.second.sizes());
    CHECK(weights.at(item.first).allclose(item.second, 1e-4, 1e-5));
  }

  const auto count_batches = [](const fs::path& folder) {
    const auto trace =
        nlohmann::json::parse(detail::read_file(folder / "traces/merged_trace.json", 1 << 26));
    std::map<int, int> by_process;
    for (const auto& event : trace.at("traceEvents")) {
      if (event.at("name") == "batch") ++by_process[event.at("pid").get<int>()];
    }
    return by_process;
  };
  const auto batches = count_batches(ranked);
  CHECK(std::ssize(batches) == ranks);
  for (const auto& process : batches) CHECK(process.second == count_batches(alone).at(1));
}

int64_t batches_until_threshold(TrainerOptions options) {
  options.hparams.compute_training_metrics = true;
  options.hparams.max_duration = 50_ba;
  options.callbacks = {
      ThresholdStopper::make({{"Accuracy", "train"}, 0.7, /*stop_on_batch=*/true})};
  Trainer trainer(options);
  trainer.fit();
  return trainer.state().timestamp.batch;
}

}  // namespace

TEST_CASE("on several ranks, callbacks log and write what they do in one process") {
  on_ranks(3, [](const Group& group) {
    const TemporaryFolder own;
    const auto alone = observe(ranked_run(nullptr, {}), own.path());
    for (const int stage : {0, 1, 2, 3}) {
      CAPTURE(stage);
      const fs::path folder = shared_folder() / std::to_string(stage);
      const auto ranked = observe(ranked_run(group, {.stage = stage}), folder);
      if (group->rank() > 0) continue;
      check_logs(*ranked, *alone);
      check_memory_summaries(*ranked);
      check_files(folder, own.path(), group->size());
    }

    const int64_t batches = batches_until_threshold(ranked_run(nullptr, {}));
    CHECK(batches < 50);
    CHECK(batches_until_threshold(ranked_run(group, {.stage = 3})) == batches);

    // One rank's bad gradient reaches every rank's rows, so all of them find it.
    TrainerOptions options = ranked_run(group, {.stage = 2});
    options.callbacks = {NaNMonitor::make()};
    options.model->tensors().at("wide.weight").register_hook([&](const at::Tensor& gradient) {
      return group->rank() == 1 ? gradient * NAN : gradient;
    });
    CHECK_FAILS(NonFiniteError, "in batch 1, the gradient of 'wide.weight'",
                Trainer(options).fit());
  });
}

}  // namespace composer::test::ranked_callbacks_test
