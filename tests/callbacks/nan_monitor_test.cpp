#include <limits>
#include <vector>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/callbacks/nan_monitor.h>

#include <tests/callbacks/monitoring.h>

#include <tests/support/test.h>

namespace composer::test::nan_monitor_test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Its layers are 0, 1.0, 1.1 (the function) and 2.
TrainerOptions run_with(const Apply::Function& function) {
  torch::manual_seed(0);
  TrainerOptions options = toy_run(3_ba);
  const auto norm = std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{.num_features = 8});
  options.model = std::make_shared<Classifier>(
      chain({torch::nn::Linear(3, 8), chain({norm, std::make_shared<Apply>(function)}),
             torch::nn::Linear(8, 3)}));
  options.callbacks = {NaNMonitor::make()};
  return options;
}

TrainerOptions healthy_run() {
  return run_with([](const at::Tensor& x) { return x; });
}

}  // namespace

TEST_CASE("nan_monitor names a bad input or weight") {
  TrainerOptions options = healthy_run();
  const at::Tensor inputs = at::ones({8, 3});
  inputs[5][1] = infinity;
  options.train_data = TensorDataset::make(inputs, at::zeros({8}, at::kLong), {.shuffle = false});
  CHECK_FAILS(NonFiniteError,
              "in batch 2, the batch's field 'input' has 0 NaN and 1 infinite values among 12",
              Trainer(options).fit());

  options = healthy_run();
  options.model->save_state().at("2.bias")[0] = infinity;
  CHECK_FAILS(NonFiniteError, "in batch 1, the weight '2.bias'", Trainer(options).fit());
}

TEST_CASE("nan_monitor finds the innermost bad layer, with the same random draws") {
  std::vector<int64_t> nans;
  const TrainerOptions options = run_with([&](const at::Tensor& x) {
    const at::Tensor y = x + at::randn_like(x).log();
    nans.push_back(y.isnan().sum().item<int64_t>());
    return y;
  });
  CHECK_FAILS(NonFiniteError, "the output of the layer '1.1'", Trainer(options).fit());
  REQUIRE(nans.size() > 1);
  for (const int64_t count : nans) CHECK(count == nans.front());
  CHECK(options.model->save_state().at("1.0.num_batches_tracked").item<int64_t>() == 1);
  CHECK(weights_of(*options.model).isfinite().all().item<bool>());
}

TEST_CASE("nan_monitor names the output of a model without slots, or the loss term") {
  TrainerOptions options = healthy_run();
  options.model = std::make_shared<Classifier>(torch::nn::Sequential(
      torch::nn::Linear(3, 3), torch::nn::Functional([](const at::Tensor& x) { return x / 0; })));
  CHECK_FAILS(NonFiniteError, "the model's output 'logits'", Trainer(options).fit());

  options = healthy_run();
  options.callbacks.insert(options.callbacks.begin(), on(Event::after_loss, [](State& state) {
                             state.loss_terms["z_loss"] = state.loss_terms["total"] / 0;
                             state.loss_terms["total"] = state.loss_terms["z_loss"];
                           }));
  CHECK_FAILS(NonFiniteError, "the loss term 'z_loss'", Trainer(options).fit());
}

TEST_CASE("nan_monitor names the gradient nearest the loss, before clipping or the update") {
  TrainerOptions options = run_with([](const at::Tensor& x) { return (x * 0).sqrt(); });
  options.algorithms = {GradientClipping::make({ClippingType::norm, 1})};
  CHECK_FAILS(NonFiniteError, "the gradient of '1.0.bias'", Trainer(options).fit());
  CHECK(weights_of(*options.model).isfinite().all().item<bool>());
}

TEST_CASE("nan_monitor catches an update that overflows, before any checkpoint") {
  TrainerOptions options = healthy_run();
  options.optimizer = SGD::with({.lr = 1e38, .weight_decay = 1e3});
  options.callbacks.push_back(on(Event::batch_checkpoint, [](State& /*state*/) { FAIL("late"); }));
  CHECK_FAILS(NonFiniteError, "in batch 1, the updated weight '0.weight'", Trainer(options).fit());
}

TEST_CASE("nan_monitor lets huge values and fp16's skipped steps pass") {
  TrainerOptions options = run_with([](const at::Tensor& x) { return x * 1e3; });
  options.hparams.precision = Precision::amp_fp16;
  bool overflowed = false;
  options.callbacks.push_back(on(Event::after_backward, [&](State& state) {
    const at::Tensor gradient = state.model->network().parameters().back().grad();
    const at::Tensor first = state.model->network().parameters().front().grad();
    overflowed = overflowed || !(gradient.sum() + first.sum()).isfinite().item<bool>();
  }));
  CHECK_NOTHROW(Trainer(options).fit());
  CHECK(overflowed);

  options = healthy_run();
  options.callbacks.insert(options.callbacks.begin(), on(Event::after_loss, [](State& state) {
                             state.loss_terms["a"] = state.loss_terms["b"] = at::full({}, 3e38);
                           }));
  CHECK_NOTHROW(Trainer(options).fit());
}

TEST_CASE("nan_monitor names a buffer that goes bad, and lets a mask be") {
  TrainerOptions options = healthy_run();
  options.model->network().register_buffer("mask", at::full({2}, -infinity));
  options.callbacks.push_back(on(Event::after_train_batch, [](State& state) {
    if (state.timestamp.batch == 1) state.model->save_state().at("1.0.running_var").fill_(infinity);
  }));
  CHECK_FAILS(NonFiniteError, "in batch 2, the buffer '1.0.running_var'", Trainer(options).fit());
}

}  // namespace composer::test::nan_monitor_test
