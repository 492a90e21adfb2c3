// Several ranks on GPUs, against one process on the CPU.
#include <algorithm>
#include <functional>
#include <string>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/sam.h>
#include <composer/base/error.h>
#include <composer/kernels/detail/gpu_runtime.h>

#include <tests/device/gpu/rank_layouts.h>
#include <tests/device/simulator/simulator.h>
#include <tests/parallel/mesh_runs.h>

namespace composer::test::ranks_test {
namespace {

using Maker = std::function<TrainerOptions()>;

TrainerOptions on_rank(TrainerOptions options, const GpuRank& rank, int stage = 0) {
  options.device = rank.device;
  options.hparams.precision = options.hparams.precision.value_or(Precision::fp32);
  return sharded(std::move(options), rank.group, stage);
}

void check_same(const Trained& together, const Trained& alone, ProcessGroup& group,
                double tolerance = 2e-5) {
  CHECK(!together.weights.is_cpu());
  CHECK(distance(together.weights.cpu(), alone.weights) < tolerance);
  CHECK(distance(together.scores, alone.scores) < tolerance);
  CHECK(is_same_on_all_ranks(together.weights.cpu(), group));
  if (group.rank() != 0) return;
  CHECK(distance(at::tensor(together.losses), at::tensor(alone.losses)) < tolerance);
  if (alone.accuracies.empty()) return;
  CHECK(distance(at::tensor(together.accuracies), at::tensor(alone.accuracies)) < tolerance);
}

void check_stages(const Maker& make, const GpuRank& rank, std::initializer_list<int> stages) {
  const Trained alone = train(make());
  for (const int stage : stages) {
    CAPTURE(stage);
    check_same(train(on_rank(make(), rank, stage)), alone, *rank.group);
  }
}

TrainerOptions demanding_run() {
  TrainerOptions options = awkward_run();
  options.hparams.max_duration = 1_ep;
  options.hparams.device_train_microbatch_size = CountOrAuto{2};
  options.hparams.recompute.emplace();
  options.algorithms = {SAM::make(), GradientClipping::make({ClippingType::norm, 0.05})};
  return options;
}

RunHparams pooled_run(std::string_view keys) {
  const std::string yaml = fmt::format(
      "model: {{sequential: {{layers: [flatten, linear: {{out_features: 5}}, relu, linear]}}}}\n"
      "optimizers: {{sgd: {{lr: 0.05, momentum: 0.9}}}}\n"
      "max_duration: 6ba\ntrain_batch_size: 8\nseed: 3\nprecision: fp32\nprogress_bar: false\n"
      "output_dir: {}\n{}",
      shared_folder().string(), keys);
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

std::string pool_on(std::string_view device) {
  return fmt::format(
      "device: {}\ntrain_dataset: {{synthetic: {{total_dataset_size: 64, data_shape: [3, 2, 2], "
      "num_classes: 3, device: {}}}}}\n",
      device, device == "gpu" ? "cuda" : "cpu");
}

}  // namespace

TEST_CASE("every stage on GPUs gives the update and the scores of one process on the CPU") {
  on_own_and_shared_gpus([](const GpuRank& rank) {
    check_stages(awkward_run, rank, {0, 1, 2, 3});
    check_stages(demanding_run, rank, {0, 3});
    // This one synchronizes its BatchNorm.
    check_stages(gated_run, rank, {0, 3});
  });
  on_gpu_ranks(3, 3, [](const GpuRank& rank) { check_stages(awkward_run, rank, {0, 3}); });
}

TEST_CASE("a model axis on GPUs gives the update of one process on the CPU") {
  const auto check_mesh = [](const GpuRank& rank) {
    for (const Maker& make : {Maker(gated_run), Maker([] { return text_run(); })}) {
      TrainerOptions options = on_mesh(on_rank(make(), rank), rank.group, /*model=*/2);
      check_same(train(std::move(options)), train(make()), *rank.group, 1e-4);
    }
  };
  on_gpu_ranks(2, 2, check_mesh);
  on_gpu_ranks(4, 4, [&](const GpuRank& rank) {
    check_mesh(rank);
    TrainerOptions options = on_rank(awkward_run(), rank, 3);
    options.hparams.sharding->degree = 2;
    check_same(train(std::move(options)), train(awkward_run()), *rank.group);
  });
}

TEST_CASE("when one rank's GPU overflows or runs out of memory, all skip or redo the batch") {
  on_own_and_shared_gpus([](const GpuRank& rank) {
    const bool is_last = rank.group->rank() == 1;
    for (const int stage : {0, 3}) {
      CAPTURE(stage);
      TrainerOptions scaled = on_rank(gated_run(), rank, stage);
      scaled.hparams.precision = Precision::amp_fp16;
      scaled.hparams.max_duration = 1_ba;
      scaled.callbacks = {on(Event::after_loss, [&](State& state) {
        if (is_last) state.loss_terms["total"] = state.loss_terms["total"] * 1e30;
      })};
      Trainer trainer(std::move(scaled));
      const at::Tensor weight = trainer.state().model->tensors().at("stem.weight").detach();
      const at::Tensor before = weight.cpu();
      trainer.fit();
      CHECK(trainer.state().model->tensors().at("stem.weight").cpu().equal(before));
      CHECK(trainer.save_state().at("step/scale").item<double>() == 65536 / 2);

      // Autograd's own thread throws, with some gradients sent already.
      TrainerOptions tight = on_rank(awkward_run(), rank, stage);
      tight.hparams.device_train_microbatch_size = CountOrAuto{.automatic = true};
      int failures = 0;
      const auto fail_once = [&](const at::Tensor& /*gradient*/) {
        const bool fails = is_last && failures == 0;
        failures += fails ? 1 : 0;
        TORCH_CHECK_WITH(OutOfMemoryError, !fails, "no room");
      };
      tight.callbacks = {on(Event::fit_start, [&](State& state) {
        state.model->tensors().at("offset").register_hook(fail_once);
      })};
      check_same(train(std::move(tight)), train(awkward_run()), *rank.group);
      CHECK(failures == (is_last ? 1 : 0));
    }
  });
}

TEST_CASE("ranks take a GPU each before their pools are made, and resume each other's stages") {
  on_gpu_ranks(2, 2, [](const GpuRank& rank) {
    const auto finish = [&](const std::string& keys) {
      TrainerOptions options = assemble(pooled_run(pool_on("gpu") + keys), rank.group);
      CHECK(options.device == rank.device);
      const std::vector<int64_t> first{0};
      CHECK(options.train_data->batch(first, RandomKey(0))[0].device() == rank.device);
      return train(std::move(options));
    };
    const Trained whole = finish(
        "run_name: whole\nsharding: {stage: 3}\nsave_interval: 3ba\nsave_filename: '{batch}'\n"
        "save_folder: " +
        (shared_folder() / "saved").string());
    const std::string load = fmt::format("load_path: {}\n", (shared_folder() / "saved/3").string());
    CHECK(finish(load + "run_name: same\nsharding: {stage: 3}").weights.equal(whole.weights));

    const auto on_cpu = [&](const std::string& keys) {
      return train(assemble(pooled_run(pool_on("cpu") + keys))).weights;
    };
    const at::Tensor expected = on_cpu(fmt::format("run_name: cpu{}", rank.group->rank()));
    CHECK(distance(whole.weights.cpu(), expected) < 2e-5);
    CHECK(distance(finish(load + "run_name: other").weights.cpu(), expected) < 2e-5);
    CHECK(distance(on_cpu(load + fmt::format("run_name: alone{}", rank.group->rank())), expected) <
          2e-5);
  });
}

TEST_CASE("a Trainer that is given no device takes the rank's GPU, and tells if that is shared") {
  on_gpu_ranks(3, 3, [](const GpuRank& rank) {
    TrainerOptions options = on_rank(toy_run(1_ba), rank);
    const auto recorder = std::make_shared<Recorder>();
    options.loggers = {recorder};
    options.device.reset();
    Trainer trainer(options);
    trainer.fit();
    CHECK(trainer.state().device == rank.device);
    CHECK(detail::current_gpu() == rank.device);
    const auto told = std::ranges::count_if(recorder->notices, [](const std::string& notice) {
      return notice.ends_with("share a GPU");
    });
    CHECK(told == (rank.shares && rank.group->rank() == 0 ? 1 : 0));

    options = on_rank(toy_run(1_ba), rank);
    if (rank.group->rank() == 1) options.device = at::kCPU;
    CHECK_FAILS(ConfigError, "differ in the device", Trainer(options));
  });
}

TEST_CASE("a step on several GPUs never makes the host wait for its device" *
          doctest::skip(!simulator::is_installed())) {
  on_gpu_ranks(2, 2, [](const GpuRank& rank) {
    for (const int stage : {0, 3}) {
      CAPTURE(stage);
      RunHparams run = pooled_run(pool_on("gpu") + fmt::format("run_name: stage{}", stage));
      run.trainer.precision = Precision::amp_fp16;
      run.trainer.compute_training_metrics = true;
      run.trainer.sharding = {.stage = stage};
      TrainerOptions options = assemble(run, rank.group);
      options.loggers.clear();
      Trainer trainer(std::move(options));
      for (int i = 0; i < 2; ++i) trainer.step();
      const simulator::Counts before = simulator::counts();
      for (int i = 0; i < 2; ++i) trainer.step();
      CHECK((simulator::counts() - before).waits == 0);
    }
  });
}

}  // namespace composer::test::ranks_test
