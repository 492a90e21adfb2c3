#include <c10/util/ScopeExit.h>

#include <composer/base/error.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/trainer/process.h>

#include <tests/device/gpu/graph_runs.h>
#include <tests/device/simulator/simulator.h>

namespace composer::test::memory_limit_test {
namespace {

using doctest::Contains;

/// Half of it is room for all else, such as the workspaces of cuBLAS.
int64_t unit() { return simulator::is_installed() ? 1 << 20 : 1 << 29; }

/// Takes some units for a moment, after its BatchNorm has moved.
struct Hungry : torch::nn::Module {
  using Appetite = std::function<int64_t(int64_t samples, int call)>;
  explicit Hungry(Appetite units) : appetite(std::move(units)) {}

  at::Tensor forward(const at::Tensor& x) {
    const at::Tensor normed = norm(x);
    const at::Tensor meal =
        at::empty(appetite(x.size(0), ++calls) * unit(), x.options().dtype(at::kByte));
    return linear(normed);
  }

  torch::nn::BatchNorm1d norm = register_module("norm", torch::nn::BatchNorm1d(3));
  torch::nn::Linear linear = register_module("linear", torch::nn::Linear(3, 3));
  Appetite appetite;
  int calls = 0;
};

int64_t unit_a_sample(int64_t samples, int /*call*/) { return samples; }

/// Six batches of 4, one of 2, and another of 4.
TrainerOptions hungry_run(const Hungry::Appetite& appetite = unit_a_sample) {
  TrainerOptions options = toy_run_on_device(8_ba, 26);
  torch::manual_seed(0);
  options.model = std::make_shared<CapturableClassifier>(std::make_shared<Hungry>(appetite));
  return options;
}

std::unique_ptr<WatchedRun> fit_within(int64_t units, TrainerOptions options) {
  detail::release_gpu_memory(test_device());
  const int64_t taken = detail::gpu_memory_use(test_device()).reserved;
  configure_process({.gpu_memory_limit = ByteSize{taken + (units * unit()) + (unit() / 2)}});
  const auto lift = c10::make_scope_exit([] { configure_process(); });
  auto run = std::make_unique<WatchedRun>(std::move(options));
  run->fit();
  return run;
}

at::Tensor unhindered_weights(TrainerOptions options = hungry_run()) {
  return trained_weights(without_graphs(std::move(options))).cpu();
}

}  // namespace

TEST_CASE("a GPU has a name") { CHECK(!detail::gpu_name(test_device()).empty()); }

TEST_CASE("a limit bounds what the allocator takes, and the room that is reported") {
  constexpr int64_t mib = 1 << 20;
  const at::Device gpu = test_device();
  const auto bytes = [&](int64_t count) {
    return at::empty(count, at::device(gpu).dtype(at::kByte));
  };
  const int64_t whole = detail::gpu_memory_limit(gpu);
  const auto lift = c10::make_scope_exit([&] { detail::set_gpu_memory_limit(gpu, 2 * whole); });
  detail::release_gpu_memory(gpu);
  detail::set_gpu_memory_limit(gpu, detail::gpu_memory_use(gpu).reserved + (65 * mib));

  const at::Tensor held = bytes(40 * mib);
  CHECK(std::abs(detail::release_gpu_memory(gpu) - (25 * mib)) <= 1);
  CHECK_THROWS_AS(bytes(40 * mib), c10::OutOfMemoryError);
  detail::set_gpu_memory_limit(gpu, 2 * whole);
  CHECK(detail::gpu_memory_limit(gpu) == whole);
  CHECK_NOTHROW(bytes(40 * mib));
}

TEST_CASE("auto microbatching fits gpu_memory_limit, with the update of that size") {
  CHECK_FAILS(OutOfMemoryError, "below 4, or to auto", fit_within(2, hungry_run()));
  TrainerOptions automatic = hungry_run();
  automatic.hparams.grad_accum.automatic = true;
  TrainerOptions halves = hungry_run();
  halves.hparams.device_train_microbatch_size = CountOrAuto{2};
  CHECK(fit_within(2, automatic)->weights().equal(unhindered_weights(halves)));
}

TEST_CASE("a graph is captured only if the GPU has room for its passes 2.5 times") {
  const auto tight = fit_within(9, hungry_run());
  CHECK(tight->reasons() == Contains("would leave the GPU too little memory"));
  CHECK(tight->watch->replayed.empty());
  CHECK(tight->weights().equal(unhindered_weights()));
  CHECK(fit_within(11, hungry_run())->watch->replayed == std::vector<int64_t>{4, 5, 6, 8});
}

TEST_CASE("running out of memory in a capture leaves training as it was") {
  const auto run = fit_within(11, hungry_run([](int64_t, int call) { return call == 3 ? 12 : 4; }));
  CHECK(run->reasons() == Contains("capturing failed"));
  CHECK(run->weights().equal(unhindered_weights()));
}

TEST_CASE("a graph gives way to a batch that fits only without it") {
  for (const bool automatic : {false, true}) {
    TrainerOptions options = hungry_run([](int64_t samples, int) { return samples == 2 ? 10 : 4; });
    options.hparams.grad_accum.automatic = automatic;
    const auto run = fit_within(11, options);
    CHECK(run->watch->replayed == std::vector<int64_t>{4, 5, 6});
    CHECK(run->reasons() == Contains("run out of memory beside it"));
    CHECK(run->weights().equal(unhindered_weights()));
  }
}

TEST_CASE("a graph gives way to an evaluation") {
  TrainerOptions options = hungry_run();
  options.val_data = toy_data(10);
  options.hparams.eval_batch_size = 10;
  options.hparams.eval_interval = 5_ba;
  const auto run = fit_within(11, options);
  CHECK(run->watch->replayed == std::vector<int64_t>{4, 5});
  CHECK(run->recorder->values("metrics/eval/Accuracy").size() == 2);
  CHECK(run->weights().equal(unhindered_weights()));
}

TEST_CASE("auto microbatching adds no launch to a replayed step" *
          doctest::skip(!simulator::is_installed())) {
  const auto launches = [](bool automatic) {
    TrainerOptions options = hungry_run();
    options.hparams.grad_accum.automatic = automatic;
    Trainer trainer(options);
    for (int i = 0; i < 5; ++i) trainer.step();
    const simulator::Counts before = simulator::counts();
    trainer.step();
    const simulator::Counts cost = simulator::counts() - before;
    CHECK(cost.replays > 0);
    return cost.launches;
  };
  CHECK(launches(true) == launches(false));
}

}  // namespace composer::test::memory_limit_test
