#include <cstdlib>

#include <composer/base/error.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/run/tune.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>

namespace composer::test::tuning_test {
namespace {

using doctest::Contains;

/// A real GPU has workspaces, which the activations must dwarf.
int64_t side() { return simulator::is_installed() ? 128 : 2048; }
/// The convolution's output for one sample.
int64_t unit() { return side() * side() * 16 * 4; }

TunedRun tune_on_gpu(const std::string& keys, const std::string& tuning) {
  test_device();
  const TemporaryFolder folder;
  const std::string yaml = fmt::format(
      "model: {{sequential: {{layers: [conv2d: {{out_channels: 16, kernel_size: 1}}, relu, "
      "adaptive_avg_pool2d: {{output_size: 1}}, flatten, linear]}}}}\n"
      "train_dataset: {{synthetic: {{total_dataset_size: 8, data_shape: [1, {0}, {0}], "
      "num_classes: 2}}}}\n"
      "train_batch_size: 4\nmax_duration: 1ep\ndevice: gpu\nprecision: fp32\n{1}\n"
      "tuning: {{project_dir: {2}, profile_start_step: 5, profile_end_step: 7, {3}}}",
      side(), keys, folder.path().string(), tuning);
  // Only this program has the simulator.
  const std::string trial =
      R"(TRIAL_FOLDER="$1" exec "$0" --no-skip --test-case="a tuner's trial")";
  return tune(load<RunHparams>(builtin_registry(), {.text = yaml}).hparams,
              {.trial_command = {"/bin/sh", "-c", trial, detail::own_program()}});
}

const Trial& trial_of(const TunedRun& tuned, int64_t microbatch_size) {
  const auto found =
      std::ranges::find(tuned.search.trials, microbatch_size,
                        [](const Trial& trial) { return trial.strategy.microbatch_size(4); });
  REQUIRE(found != tuned.search.trials.end());
  return *found;
}

}  // namespace

TEST_CASE("a tuner's trial" * doctest::skip()) {
  if (const char* folder = std::getenv("TRIAL_FOLDER")) {
    std::_Exit(run_trial(builtin_registry(), folder));
  }
}

TEST_CASE("trials measure the GPU's memory, running out is a result, and the parent takes none") {
  const int64_t reserved = detail::gpu_memory_use(test_device()).reserved;
  const TunedRun tuned = tune_on_gpu(fmt::format("gpu_memory_limit: {}", 6 * unit()),
                                     "dimensions: [microbatch], prune: false");
  CHECK(trial_of(tuned, 4).result->status == TrialStatus::out_of_memory);
  CHECK(trial_of(tuned, 4).predicted->peak_bytes > 6 * unit());
  const Trial& leanest = trial_of(tuned, 1);
  REQUIRE(leanest.result->completed());
  // An output and its gradient.
  CHECK(leanest.result->cost.peak_bytes > 2 * unit());
  CHECK(leanest.result->cost.peak_bytes <= 6 * unit());
  CHECK(leanest.predicted->peak_bytes ==
        doctest::Approx(leanest.result->cost.peak_bytes).epsilon(0.25));
  CHECK(tuned.summary == Contains("memory a GPU"));
  CHECK(detail::gpu_memory_use(test_device()).reserved == reserved);
}

TEST_CASE("when nothing fits, the error names the GPU's limit") {
  CHECK_FAILS(OutOfMemoryError, "no strategy fits in the gpu_memory_limit",
              tune_on_gpu(fmt::format("gpu_memory_limit: {}", unit()), "mode: COSTMODEL"));
}

}  // namespace composer::test::tuning_test
