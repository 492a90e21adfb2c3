#include <composer/run/benchmark.h>

#include <tests/device/test_device.h>

namespace composer::test::runs_test {
namespace {

struct SmallRun {
  RunHparams with(std::string_view keys, std::string_view pool = "cpu") const {
    const std::string yaml = fmt::format(
        "model: {{sequential: {{layers: [conv2d: {{out_channels: 8, kernel_size: 3}}, batch_norm, "
        "relu, flatten, linear]}}}}\n"
        "train_dataset: {{synthetic: {{total_dataset_size: 32, data_shape: [3, 8, 8], "
        "num_classes: 3, device: {}}}}}\n"
        "optimizers: {{sgd: {{lr: 0.01, momentum: 0.9}}}}\n"
        "max_duration: 2ep\ntrain_batch_size: 8\nseed: 3\noutput_dir: {}\n{}",
        pool, folder.path().string(), keys);
    return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
  }

  TemporaryFolder folder;
  at::Tensor expected = trained_weights(in_plain_aten(with("")));
};

}  // namespace

TEST_CASE_FIXTURE(SmallRun, "a pool on the device gives the run of a pool on the CPU") {
  const bool is_gpu = on_gpu();
  TrainerOptions options = on_test_device(with("", is_gpu ? "cuda" : "cpu"));
  const std::vector<int64_t> first{0};
  CHECK(options.train_data->batch(first, RandomKey(0))[0].is_cpu() != is_gpu);
  const at::Tensor weights = trained_weights(std::move(options)).cpu();
  CHECK(weights.equal(trained_weights(on_test_device(with(""))).cpu()));
  CHECK(weights.allclose(expected, 1e-4, 1e-4));
}

TEST_CASE_FIXTURE(SmallRun, "a checkpoint goes from the device to the CPU, and back") {
  const auto keys = [&](std::string_view from, std::string_view to) {
    const std::string saved =
        fmt::format("save_folder: {}\nsave_interval: 3ba\nsave_filename: '{{batch}}'\n",
                    (folder / to).string());
    return from.empty() ? saved : fmt::format("{}load_path: {}\n", saved, (folder / from).string());
  };
  Trainer(on_test_device(with(keys("", "first")))).fit();
  Trainer(in_plain_aten(with(keys("first/3", "second")))).fit();
  TrainerOptions last = on_test_device(with(keys("second/6", "third")));
  int batches = 0;
  last.callbacks.push_back(on(Event::batch_end, [&](State& /*state*/) { ++batches; }));
  CHECK(trained_weights(std::move(last)).cpu().allclose(expected, 1e-4, 1e-4));
  CHECK(batches == 2);
}

TEST_CASE_FIXTURE(SmallRun, "mixed precision computes in 16 bits, and resumes bit for bit") {
  for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
    const std::string name = type == at::kHalf ? "amp_fp16" : "amp_bf16";
    CAPTURE(name);
    const RunHparams run = with(fmt::format("precision: {}", name));
    TrainerOptions options = on_test_device(run);
    options.callbacks.push_back(on(Event::after_forward, [type](State& state) {
      CHECK((state.outputs["logits"].scalar_type() == type));
    }));
    Trainer first(std::move(options));
    for (int i = 0; i < 3; ++i) first.step();
    Trainer second(on_test_device(run));
    second.restore_state(first.save_state());
    first.fit();
    second.fit();
    const at::Tensor weights = weights_of(*first.state().model);
    CHECK(weights.equal(weights_of(*second.state().model)));
    CHECK(weights.cpu().allclose(expected, 0.02, 0.02));
  }
}

TEST_CASE_FIXTURE(SmallRun, "a benchmark's phases add up to its step") {
  const BenchmarkResult result =
      benchmark(with(on_gpu() ? "device: gpu\ncuda_graphs: false" : "device: cpu"),
                {.warmup = 1, .steps = 3, .repeats = 1});
  const auto& [loading, forward, backward, optimizer, other, replay] = result.split;
  CHECK(result.device == test_device().str());
  CHECK(forward > 0);
  CHECK(loading + forward + backward + optimizer + other + replay ==
        doctest::Approx(result.ms_per_step));
}

}  // namespace composer::test::runs_test
