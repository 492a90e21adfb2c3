#include <cmath>

#include <nlohmann/json.hpp>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/base/detail/files.h>
#include <composer/callbacks/activation_monitor.h>
#include <composer/callbacks/detail/statistics.h>
#include <composer/callbacks/grad_monitor.h>
#include <composer/callbacks/memory_monitor.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/callbacks/optimizer_monitor.h>
#include <composer/callbacks/runtime_estimator.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/callbacks/system_metrics_monitor.h>
#include <composer/kernels/allocator.h>
#include <composer/optim/adam.h>
#include <composer/run/assemble.h>

#include <tests/callbacks/monitoring.h>

#include <tests/support/test.h>

namespace composer::test::monitors_test {

using doctest::Approx;
using Batches = std::vector<int64_t>;

namespace {

/// From scripts/record/callbacks.py.
nlohmann::json recorded(const char* part) {
  return nlohmann::json::parse(detail::read_file("tests/callbacks/recorded.json", 1 << 20))
      .at(part);
}

TrainerOptions recorded_run(Time max_duration) {
  const auto network =
      chain({torch::nn::Linear(3, 8), torch::nn::Tanh(), chain({torch::nn::Linear(8, 3)})});
  for (const at::Tensor& weight : network->parameters()) {
    weight.detach().copy_(at::arange(weight.numel(), at::kFloat).square().sin().view_as(weight));
  }
  TrainerOptions options = toy_run(max_duration);
  options.model = std::make_shared<Classifier>(network);
  options.train_data = toy_data(12, {.shuffle = false});
  options.optimizer = DecoupledAdamW::with({.lr = 0.05, .weight_decay = 0});
  return options;
}

/// What speed_monitor credits each batch with.
std::vector<double> flops_of_batches(TrainerOptions options) {
  const auto history = watch(std::move(options), {SpeedMonitor::make({.window_size = 1})});
  std::vector<double> flops = history->values("throughput/flops_per_sec");
  const std::vector<double> batches = history->values("throughput/batches_per_sec");
  for (size_t i = 0; i < flops.size(); ++i) flops[i] = std::round(flops[i] / batches[i]);
  return flops;
}

double flops_of_network(const nn::AnyLayer& network, at::IntArrayRef shape) {
  TrainerOptions options = toy_run(1_ba);
  options.model = std::make_shared<Classifier>(network);
  options.train_data = TensorDataset::make(at::ones(shape), at::zeros({shape[0]}, at::kLong));
  return flops_of_batches(options).at(0);
}

}  // namespace

TEST_CASE("activation_monitor and optimizer_monitor log what Composer's do") {
  const auto history =
      watch(recorded_run(2_ba),
            {ActivationMonitor::make(), OptimizerMonitor::make({.batch_log_interval = 2})});
  const nlohmann::json expected = recorded("logged");
  REQUIRE(expected.size() == 33);
  for (const auto& item : expected.items()) {
    CAPTURE(item.key());
    REQUIRE(history->values(item.key()).size() == 1);
    CHECK(history->values(item.key())[0] == Approx(item.value().get<double>()).epsilon(1e-5));
  }
  CHECK(history->values("activations/kurtosis/0_output.0").at(0) ==
        history->values("activations/kurtosis/1_input.0").at(0));
}

TEST_CASE("values with their own interval pass a coarser log_interval") {
  TrainerOptions options = recorded_run(8_ba);
  options.hparams.log_interval = 100_ba;
  options.hparams.device_train_microbatch_size = CountOrAuto{2};
  const auto history = watch(
      options, {NormMonitor::make({.interval = 3_ba}),
                ActivationMonitor::make({.interval = 2_ep, .ignore_module_types = {"Tanh", "2."}}),
                OptimizerMonitor::make({.log_optimizer_metrics = false, .batch_log_interval = 3})});
  CHECK(batches_of(*history, "loss/train/total") == Batches{8});
  CHECK(batches_of(*history, "Vars/2.0.bias") == Batches{1, 4, 7});
  CHECK(batches_of(*history, "activations/max/2_output.0") == Batches{1, 7});
  CHECK(batches_of(*history, "l2_norm/grad/0.bias") == Batches{3, 6});
  for (const char* key :
       {"activations/max/1_output.0", "activations/max/2.0_output.0", "l2_norm/param/0.bias"}) {
    CHECK(history->values(key).empty());
  }
  CHECK_FAILS(ConfigError, "batches or epochs", NormMonitor::make({.interval = 5_sp}));
}

TEST_CASE("grad_monitor logs the gradient that the optimizer receives") {
  const auto history =
      watch(recorded_run(2_ba), {GradMonitor::make({.log_layer_grad_norms = true})});
  const auto expected = [](const char* key) {
    return Approx(recorded("logged").at(key).get<double>());
  };
  CHECK(history->values("grad_l2_norm/step").at(1) == expected("l2_norm/grad/global"));
  CHECK(history->values("layer_grad_l2_norm/0.bias").at(1) == expected("l2_norm/grad/0.bias"));

  TrainerOptions clipped = recorded_run(1_ba);
  clipped.algorithms = {GradientClipping::make({ClippingType::norm, 0.25})};
  CHECK(watch(clipped, {GradMonitor::make()})->values("grad_l2_norm/step").at(0) == Approx(0.25));
}

TEST_CASE("optimizer_monitor measures any optimizer, and norm_monitor the updated weights") {
  const auto history = watch(
      toy_run(1_ba), {OptimizerMonitor::make({.batch_log_interval = 1}), NormMonitor::make()});
  const auto first = [&](const char* key) { return history->values(key).at(0); };
  // SGD's first moment is the gradient, and its first step is that times the rate.
  CHECK(first("l2_norm/moment/0.weight") == Approx(first("l2_norm/grad/0.weight")));
  CHECK(first("l2_norm/update/0.weight") == Approx(0.1 * first("l2_norm/grad/0.weight")));
  CHECK(first("Vars/0.weight") == Approx(first("l2_norm/param/0.weight") / std::sqrt(3 * 8)));
}

TEST_CASE("activation_monitor undoes fusion for one forward pass, and says if it sees nothing") {
  const auto network = chain({torch::nn::Linear(3, 3), std::make_shared<nn::ReLU>()});
  TrainerOptions options = toy_run(3_ba);
  options.model = std::make_shared<Classifier>(network);
  options.val_data = toy_data(4);
  std::vector<bool> fusable;
  const auto history =
      watch(options, {ActivationMonitor::make({.interval = 2_ba}),
                      std::make_shared<Watcher>([&](Event event, State& /*state*/) {
                        if (event != Event::before_forward && event != Event::eval_before_forward)
                          return;
                        fusable.push_back(network->slots()[1].stock<nn::ReLU>() != nullptr);
                      })});
  CHECK(fusable == std::vector{false, true, false, true});
  CHECK(watch(toy_run(1_ba), {ActivationMonitor::make()})->notices().at(0) ==
        doctest::Contains("the model has no slots"));
}

TEST_CASE("monitors change no bit of a convolutional network") {
  const auto weights = [](const std::string& callbacks) {
    return trained_weights(assemble(image_run("{resnet_cifar: {model_name: resnet_20}}",
                                              "[3, 8, 8]", 16, "max_duration: 2ba\n" + callbacks)));
  };
  CHECK(weights("callbacks: [speed_monitor, nan_monitor, norm_monitor, grad_monitor,\n"
                "            activation_monitor, optimizer_monitor: {batch_log_interval: 1}]")
            .equal(weights("")));
}

TEST_CASE("speed_monitor counts the FLOPs that PyTorch does, on fast and plain paths") {
  const nlohmann::json expected = recorded("flops");
  for (const char* paths : {"fast_paths: true", "fast_paths: false", "precision: amp_bf16"}) {
    CAPTURE(paths);
    const auto count = [&](const char* model, const char* shape, int batch_size) {
      const std::string more = std::string("max_duration: 2ba\n") + paths;
      return flops_of_batches(assemble(image_run(model, shape, batch_size, more)));
    };
    const auto twice = [&](const char* name) {
      return std::vector(2, expected.at(name).get<double>());
    };
    CHECK(count("mlp", "[1, 28, 28]", 64) == twice("mlp"));
    CHECK(count("mnist_classifier", "[1, 28, 28]", 4) == twice("mnist"));
    CHECK(count("{resnet_cifar: {model_name: resnet_20}}", "[3, 32, 32]", 4) == twice("resnet20"));
  }
  const torch::nn::Sequential odd(
      torch::nn::Conv1d(torch::nn::Conv1dOptions(2, 6, 3).stride(2).padding(2).dilation(2)),
      torch::nn::ConvTranspose1d(torch::nn::ConvTranspose1dOptions(6, 4, 5).stride(3)),
      torch::nn::Flatten());
  CHECK(flops_of_network(odd, {4, 2, 11}) == expected.at("odd_convolutions").get<double>());
}

TEST_CASE("speed_monitor counts attention, recurrence, microbatches and a short last batch") {
  // 4 sequences of 5 steps. The linear layer has no gradient to pass back.
  const double linear = 2 * 2 * (4 * 5) * (3 * 8);
  const auto after_linear = [](const std::shared_ptr<Apply>& layer) {
    return flops_of_network(chain({torch::nn::Linear(3, 8), layer, torch::nn::Flatten()}),
                            {4, 5, 3});
  };
  const auto attention = std::make_shared<Apply>(
      [](const at::Tensor& x) { return at::scaled_dot_product_attention(x, x, x); });
  CHECK(after_linear(attention) == linear + (3 * 2 * 2 * (4 * 5 * 5 * 8)));
  torch::nn::LSTM lstm(torch::nn::LSTMOptions(8, 6).batch_first(true));
  const auto recurrence =
      std::make_shared<Apply>([&](const at::Tensor& x) { return std::get<0>(lstm(x)); });
  CHECK(after_linear(recurrence) == linear + (3 * 2 * (4 * 5) * (4 * 6 * (8 + 6))));

  TrainerOptions options = toy_run(1_ep, /*samples=*/9);
  options.hparams.device_train_microbatch_size = CountOrAuto{3};
  const double sample = (2 * 2 * 3 * 8) + (3 * 2 * 8 * 3);
  CHECK(flops_of_batches(options) == std::vector{4 * sample, 4 * sample, sample});
}

TEST_CASE("speed_monitor takes a model's own FLOPs, and needs a peak rate for utilisation") {
  struct Declaring : Classifier {
    using Classifier::Classifier;
    std::optional<double> flops(const Batch& batch) const override { return 7 * batch.samples(); }
  };
  TrainerOptions options = toy_run(3_ba);
  options.model = std::make_shared<Declaring>(torch::nn::Linear(3, 3));
  CHECK(flops_of_batches(options) == std::vector(3, 28.0));

  const auto known =
      watch(options, {SpeedMonitor::make({.window_size = 2, .gpu_flops_available = 1e3})});
  CHECK(known->values("throughput/device/mfu").at(0) ==
        Approx(known->values("throughput/device/flops_per_sec").at(0) / 1e3));
  CHECK(known->notices().empty());
  const auto unknown = watch(options, {SpeedMonitor::make({.window_size = 1})});
  CHECK(unknown->values("throughput/device/mfu").empty());
  REQUIRE(unknown->notices().size() == 1);
  CHECK(unknown->notices()[0] == doctest::Contains("set gpu_flops_available"));
}

TEST_CASE("runtime_estimator extends the pace, and adds the evaluations to come") {
  Trainer trainer(toy_run(10_ba));
  State& state = trainer.state();
  auto estimator = RuntimeEstimator::make({.time_unit = ClockUnit::seconds});
  Recorder recorder;
  const auto train = [&](double seconds) {
    estimator->on(Event::batch_start, state);
    state.timestamp.finish_batch(4, 0, seconds);
    estimator->on(Event::batch_end, state);
    recorder.write(std::exchange(state.record, {}));
  };
  for (const double seconds : {50, 1, 3}) train(seconds);
  state.eval_timestamp.total_seconds = 100;
  estimator->on(Event::eval_end, state);
  train(2);
  const NamedTensors saved = estimator->save_state();
  estimator = RuntimeEstimator::make({.time_unit = ClockUnit::seconds});
  estimator->restore_state(saved);
  for (const double seconds : {50, 5}) train(seconds);

  // Evaluations are to come after batches 6, 9 and 10.
  const std::vector<double> expected{8 * 1, 7 * 2, (6 * 2) + 300, (4 * 5) + 300};
  const std::vector<double> estimates = recorder.values("time/remaining_estimate");
  REQUIRE(estimates.size() == expected.size());
  for (size_t i = 0; i < expected.size(); ++i) CHECK(estimates[i] == Approx(expected[i]));
}

TEST_CASE("memory_monitor follows the CPU's tensors and the process") {
  install_cpu_allocator();
  constexpr int64_t bytes = int64_t{64} << 20;
  at::Tensor held;
  const auto history = watch(toy_run(3_ba), {on(Event::batch_start,
                                                [&](State& state) {
                                                  held = state.timestamp.batch == 1
                                                             ? at::ones({bytes}, at::kByte)
                                                             : at::Tensor();
                                                }),
                                             MemoryMonitor::make()});
  const auto allocated = history->values("memory/current_allocated_mem");
  CHECK(allocated.at(1) - allocated.at(0) == Approx(bytes / 1e9));
  CHECK(allocated.at(2) == allocated.at(0));
  CHECK(history->values("memory/peak_allocated_mem").at(2) >= allocated.at(1));
  CHECK(history->values("memory/current_reserved_mem").at(2) >= allocated.at(1));
  CHECK(history->values("memory/current_resident_mem").at(1) > bytes / 1e9);

  const auto choose = [](const char* keys) { return MemoryMonitor::make({FreeMap{keys}}); };
  const auto chosen =
      watch(toy_run(1_ba), {choose(R"({"allocated_bytes.all.peak": "top", "num_ooms": "ooms"})")});
  CHECK(chosen->values("memory/top").size() == 1);
  CHECK(chosen->values("memory/current_resident_mem").empty());
  CHECK(chosen->notices().at(0) == doctest::Contains("num_ooms, which only a GPU has"));
  CHECK_FAILS(ConfigError, "no statistic 'peak'; use one of", choose(R"({"peak": "x"})"));
}

TEST_CASE("the machine's counters are read as psutil names them") {
  const TemporaryFolder proc;
  proc.write("meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 750 kB\n");
  proc.write("net/dev",
             "Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n"
             "  lo: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n"
             "eth0:100 200 300 400 0 0 0 0 900 1000 1100 1200 0 0 0 0\n");
  proc.write("stat", "cpu  10 0 10 100 0 0 0 0 0 0\n");
  detail::SystemProbe probe(proc.path());
  CHECK(!probe.cpu_percentage());
  proc.write("stat", "cpu  60 5 25 120 5 2 3 0 50 0\n");
  CHECK(probe.cpu_percentage() == 75.0);
  CHECK(probe.memory().at("used") == 250 * 1024);
  CHECK(probe.memory().at("percent") == 25);
  CHECK(probe.network().at("dropin") == 404);
  CHECK(probe.network().at("bytes_sent") == 909);
  CHECK(probe.disk_traffic().empty());

  const auto logged = [](double interval) {
    return watch(toy_run(3_ba), {SystemMetricsMonitor::make({.interval_seconds = interval})});
  };
  CHECK(logged(0)->values("disk_memory_total") ==
        std::vector<double>(3, std::filesystem::space("/").capacity));
  CHECK(batches_of(*logged(1e6), "cpu_memory_total") == Batches{1});
}

}  // namespace composer::test::monitors_test
