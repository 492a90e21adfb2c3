#include <composer/callbacks/speed_monitor.h>
#include <composer/nn/layers.h>
#include <composer/optim/adam.h>
#include <composer/optim/schedulers.h>

#include <tests/device/gpu/graph_runs.h>
#include <tests/device/simulator/simulator.h>

// What is in namespace composer counts as ours.
namespace application {

/// A user's module, which does something to its logits.
struct Quirky : torch::nn::Module {
  using Quirk = std::function<at::Tensor(const at::Tensor&, int call)>;
  explicit Quirky(Quirk change) : quirk(std::move(change)) {}
  at::Tensor forward(const at::Tensor& x) { return quirk(linear(x), ++calls); }

  torch::nn::Linear linear = register_module("linear", torch::nn::Linear(3, 3));
  Quirk quirk;
  int calls = 0;
};

}  // namespace application

namespace composer::test::graphs_test {

using application::Quirky;
using doctest::Contains;

namespace {

using Batches = std::vector<int64_t>;

TrainerOptions gpu_run(Time max_duration, int64_t samples = 40) {
  TrainerOptions options = toy_run_on_device(max_duration, samples);
  options.model = toy_model(/*dropout=*/0.3);
  return options;
}

template <class M = CapturableClassifier>
TrainerOptions quirky_run(const Quirky::Quirk& quirk) {
  TrainerOptions options = gpu_run(8_ba);
  torch::manual_seed(0);
  options.model = std::make_shared<M>(std::make_shared<Quirky>(quirk));
  return options;
}

at::Tensor unchanged(const at::Tensor& x, int /*call*/) { return x; }

}  // namespace

TEST_CASE("replays give the bits of eager steps, with dropout, a schedule and metrics") {
  for (const Precision precision : {Precision::fp32, Precision::amp_bf16, Precision::amp_fp16}) {
    CAPTURE(name_of(precision));
    const auto options = [&] {
      TrainerOptions run = gpu_run(10_ba);
      run.optimizer = AdamW::with({.lr = 0.05});
      run.schedulers = {LinearDecay::make({})};
      run.hparams.precision = precision;
      run.hparams.compute_training_metrics = true;
      return run;
    };
    WatchedRun graphed(options());
    WatchedRun eager(without_graphs(options()));
    CHECK(graphed.fit().weights().equal(eager.fit().weights()));
    for (const char* key : {"loss/train/total", "metrics/train/Accuracy"}) {
      CHECK(graphed.recorder->values(key).size() == 10);
      CHECK(graphed.recorder->values(key) == eager.recorder->values(key));
    }
    CHECK(graphed.reasons() == "");
    CHECK(eager.watch->replayed.empty());
    REQUIRE(!graphed.watch->replayed.empty());
    // The second batch is captured and the third is compared, unless its fp16 overflows.
    if (precision != Precision::amp_fp16) CHECK(graphed.watch->replayed.front() == 4);
    CHECK(graphed.watch->replayed.back() == 10);
  }
}

TEST_CASE("every plugin gives the same bits with graphs as without") {
  int replaying = 0;
  for_each_plugin([&](RunHparams run) {
    run.trainer.max_duration = 8_ba;
    WatchedRun graphed(on_test_device(run));
    CHECK(
        graphed.fit().weights().equal(trained_weights(without_graphs(on_test_device(run))).cpu()));
    CHECK(graphed.reasons().find("trial replay") == std::string::npos);
    CHECK(graphed.reasons().find("capturing failed") == std::string::npos);
    replaying += graphed.watch->replayed.empty() ? 0 : 1;
  });
  CHECK(replaying > 40);
}

TEST_CASE("the models without tables or scripts replay") {
  const TemporaryFolder folder;
  for_each_model([&](RunHparams run) {
    run.output_dir = folder.path();
    run.optimizers = SGD::with({.lr = 1e-3});
    run.trainer.max_duration = 4_ba;
    WatchedRun graphed(on_test_device(run));
    graphed.fit();
    const std::string_view model = run.model.name();
    if (model == "dlrm" || model == "masknet" || model == "twhin") {
      CHECK(graphed.reasons() == Contains("embedding tables"));
    } else if (model == "torchscript") {
      CHECK(graphed.reasons() == Contains("not declared capturable"));
    } else {
      CHECK(graphed.reasons() == "");
      CHECK(graphed.watch->replayed == Batches{4});
    }
  });
}

TEST_CASE("an epoch's short batch runs eagerly, and the graph is kept") {
  WatchedRun run(gpu_run(2_ep, /*samples=*/22));
  CHECK(run.fit().weights().equal(trained_weights(without_graphs(gpu_run(2_ep, 22))).cpu()));
  CHECK(run.watch->replayed == Batches{4, 5, 7, 8, 9, 10, 11});
}

TEST_CASE("a graph is not replayed for a model that has changed") {
  using Change = void (*)(torch::nn::Module&);
  const auto check = [](Change change) {
    const auto options = [&] {
      TrainerOptions run = gpu_run(14_ba, 80);
      run.callbacks = {on(Event::batch_end, [=](State& state) {
        if (state.timestamp.batch == 6) change(state.model->network());
      })};
      return run;
    };
    WatchedRun run(options());
    CHECK(run.fit().weights().equal(trained_weights(without_graphs(options())).cpu()));
    CHECK(run.watch->replayed == Batches{4, 5, 6, 12, 13, 14});
  };
  check([](torch::nn::Module& network) { network.eval(); });
  check([](torch::nn::Module& network) { network.parameters().front().requires_grad_(false); });
  check([](torch::nn::Module& network) {
    const at::Tensor weight = network.parameters().front();
    weight.set_data(weight.detach() * 2);
  });
}

TEST_CASE("a run resumes from among its replays, also in the Trainer that holds the graphs") {
  WatchedRun run(gpu_run(12_ba));
  for (int i = 0; i < 7; ++i) run.trainer->step();
  NamedTensors saved = run.trainer->save_state();
  for (auto& [name, tensor] : saved) tensor = tensor.clone();
  for (int i = 0; i < 3; ++i) run.trainer->step();
  run.trainer->restore_state(saved);
  CHECK(run.fit().weights().equal(trained_weights(gpu_run(12_ba)).cpu()));
}

TEST_CASE("a step that cannot be captured says why, once") {
  const auto check = [](TrainerOptions options, const char* reason) {
    WatchedRun run(std::move(options));
    run.fit();
    CHECK(run.reasons() == Contains(reason));
    CHECK(std::ranges::count(run.reasons(), '\n') == 1);
    CHECK(run.watch->replayed.empty());
    return run.weights();
  };
  check(quirky_run<Classifier>(unchanged), "the model is not declared capturable");
  check(quirky_run([](const at::Tensor& x, int) { return x / x.abs().max().item<float>(); }),
        "the model waits for the GPU in aten::_local_scalar_dense");
  check(quirky_run([](const at::Tensor& x, int) { return x + at::ones(3).to(x.device()); }),
        "the model copies between the CPU and the GPU");
  check(quirky_run([](const at::Tensor& x, int) { return x * at::rand({}).item<float>(); }),
        "the model draws numbers on the CPU");
  check(quirky_run([](const at::Tensor& x, int call) { return x * call; }),
        "a trial replay gave other results");
  check(quirky_run([](const at::Tensor& x, int) {
          x.register_hook([](const at::Tensor& gradient) { gradient.nonzero(); });
          return x;
        }),
        "the model waits for the GPU in aten::nonzero");

  // Its third call is the capture, which must leave no trace.
  const auto fails_once = [](const at::Tensor& x, int call) {
    if (call == 3) x.sum().item<float>();
    return x;
  };
  const at::Tensor weights = check(quirky_run(fails_once), "capturing failed");
  CHECK(weights.equal(trained_weights(quirky_run(unchanged)).cpu()));

  TrainerOptions hooked = gpu_run(8_ba);
  const auto network = std::make_shared<nn::Sequential>();
  network->push_back(torch::nn::Linear(3, 3));
  network->slots().front().intercept([](const at::Tensor&, const at::Tensor& x) { return x; });
  hooked.model = std::make_shared<Classifier>(network);
  check(hooked, "the model has a hook on a slot");

  TrainerOptions watched = gpu_run(8_ba);
  watched.callbacks = {on(Event::after_loss, [](State& /*state*/) {})};
  check(watched, "watcher is not capturable");
  TrainerOptions split = gpu_run(8_ba);
  split.hparams.grad_accum = CountOrAuto{2};
  check(split, "it is cut into microbatches");
}

TEST_CASE("speed_monitor counts the work of replays") {
  TrainerOptions options = gpu_run(8_ba);
  options.callbacks = {SpeedMonitor::make({.window_size = 2})};
  WatchedRun run(std::move(options));
  REQUIRE(std::ranges::count(run.fit().watch->replayed, 8) == 1);
  REQUIRE(!run.recorder->values("throughput/flops_per_sec").empty());
  // Two operations a weight in each product. The first layer's input needs no gradient.
  constexpr double flops_per_sample = 2 * ((2 * 3 * 8) + (3 * 8 * 3));
  CHECK(run.recorder->values("throughput/flops_per_sec").back() ==
        doctest::Approx(flops_per_sample *
                        run.recorder->values("throughput/samples_per_sec").back()));
}

TEST_CASE("a user's model replays once it is declared capturable") {
  CHECK(WatchedRun(quirky_run(unchanged)).fit().watch->replayed == Batches{4, 5, 6, 7, 8});
}

TEST_CASE("a steady step is two replays, and waits for nothing" *
          doctest::skip(!simulator::is_installed())) {
  TrainerOptions options = gpu_run(20_ba, 80);
  options.hparams.precision = Precision::amp_fp16;
  Trainer trainer(std::move(options));
  for (int i = 0; i < 12; ++i) trainer.step();
  const simulator::Counts before = simulator::counts();
  trainer.step();
  CHECK((simulator::counts() - before).replays == 2);
  CHECK((simulator::counts() - before).waits == 0);
}

}  // namespace composer::test::graphs_test
