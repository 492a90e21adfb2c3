#include <composer/run/benchmark.h>

#include <tests/device/test_device.h>

namespace composer::test::benchmark_test {
namespace {

RunHparams small_run(std::string_view keys = "") {
  test_device();
  const std::string yaml = fmt::format(
      "model: {{mlp: {{hidden_sizes: [4]}}}}\n"
      "train_dataset: {{mnist: {{keep_on_gpu: true, synthetic_num_unique_samples: 2000}}}}\n"
      "max_duration: 1ep\ntrain_batch_size: 4\ndevice: gpu\nprecision: fp32\n{}",
      keys);
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

}  // namespace

TEST_CASE("after the default warm-up every step is a graph, with the pool on either device") {
  const BenchmarkResult there = benchmark(small_run(), {.steps = 3, .repeats = 2});
  const BenchmarkResult here =
      benchmark(small_run(), {.steps = 3, .repeats = 2, .pool_device = PoolDevice::cpu});
  CHECK(there.pool_device != "cpu");
  CHECK(here.pool_device == "cpu");
  for (const BenchmarkResult& result : {there, here}) {
    CHECK(result.replayed_steps == 6);
    CHECK(result.split.replay > 0);
    CHECK(result.split.forward + result.split.backward == 0);
    CHECK(result.samples_per_sec * result.ms_per_step == doctest::Approx(4000));
    CHECK(!result.gpu_name.empty());
  }
  CHECK(there.peak_tensor_bytes >= there.pool_bytes);
  CHECK(there.peak_tensor_bytes > here.peak_tensor_bytes);
}

TEST_CASE("eager steps and inference are no graphs") {
  for (const bool forward_only : {false, true}) {
    const BenchmarkResult result = benchmark(
        small_run("cuda_graphs: false"), {.warmup = 0, .steps = 2, .forward_only = forward_only});
    CHECK(result.replayed_steps == 0);
    CHECK(result.split.replay == 0);
    CHECK(result.split.forward > 0);
    CHECK(std::ranges::min(result.repeat_ms) > 0);
  }
}

}  // namespace composer::test::benchmark_test
