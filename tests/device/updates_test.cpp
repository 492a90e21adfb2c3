#include <limits>

#include <composer/core/learner.h>
#include <composer/optim/adam.h>
#include <composer/optim/rmsprop.h>
#include <composer/optim/sgd.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>

namespace composer::test::updates_test {
namespace {

std::vector<Choice<Optimizer>> optimizers() {
  return {SGD::with({.lr = 0.1, .weight_decay = 0.1}),
          SGD::with({.lr = 0.1, .momentum = 0.9, .nesterov = true}),
          SGD::with({.lr = 0.1, .momentum = 0.9, .dampening = 0.5}),
          DecoupledSGDW::with({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.05}),
          Adam::with({.lr = 0.05, .weight_decay = 0.1, .amsgrad = true}),
          AdamW::with({.lr = 0.05, .weight_decay = 0.5}),
          DecoupledAdamW::with({.lr = 0.05, .weight_decay = 0.05}),
          RMSprop::with({.lr = 0.01})};
}

/// Takes a step for each flag, with gradients that are not finite where it is set.
NamedTensors trained(const Choice<Optimizer>& optimizer, at::Device device,
                     const std::vector<bool>& overflows) {
  const std::shared_ptr<Model> model = toy_model();
  model->network().to(device);
  Learner learner(optimizer.build({.fast_paths = !device.is_cpu()}), {});
  learner.adopt(model->network());
  int good_steps = 0;
  for (const bool overflow : overflows) {
    good_steps += overflow ? 0 : 1;
    learner.set_lr(0, learner.optimizer().rates().lr / (1 + good_steps));
    for (const at::Tensor& weight : model->network().parameters()) {
      const double scale = overflow ? std::numeric_limits<double>::quiet_NaN() : good_steps;
      weight.mutable_grad() = (weight.detach() * scale).cos();
    }
    learner.apply_gradients(at::scalar_tensor(overflow ? 1 : 0, device));
  }
  NamedTensors all = learner.save_state();
  all.merge(model->save_state());
  return all;
}

TrainerOptions overflowing_run(Time max_duration) {
  TrainerOptions options = toy_run(max_duration, 80);
  options.device = test_device();
  options.optimizer = AdamW::with({.lr = 0.05});
  options.hparams.precision = Precision::amp_fp16;
  // The first scales overflow.
  const at::Tensor inputs = 30 * at::arange(240, at::kFloat).square().sin().view({80, 3});
  options.train_data = TensorDataset::make(inputs, inputs.argmax(1));
  return options;
}

}  // namespace

TEST_CASE("skipped updates leave weights, moments and counts as if they had never been") {
  for (const Choice<Optimizer>& optimizer : optimizers()) {
    CAPTURE(optimizer.name());
    const NamedTensors expected = trained(optimizer, at::kCPU, {false, false, false});
    const NamedTensors actual =
        trained(optimizer, test_device(), {true, false, true, true, false, false, true});
    REQUIRE(actual.size() == expected.size());
    for (const auto& entry : expected) {
      CAPTURE(entry.first);
      CHECK(actual.at(entry.first).cpu().allclose(entry.second, 1e-4, 1e-6));
    }
    CHECK(trained(optimizer, test_device(), {true}).size() ==
          trained(optimizer, at::kCPU, {}).size());
  }
}

TEST_CASE("a run resumes bit for bit from any step, while its loss scale is falling") {
  const at::Tensor expected = trained_weights(overflowing_run(10_ba));
  for (int steps = 1; steps < 8; ++steps) {
    Trainer first(overflowing_run(10_ba));
    for (int i = 0; i < steps; ++i) first.step();
    const NamedTensors saved = first.save_state();
    const auto updates = saved.at("learners/adamw/0/0.weight/steps").item<int64_t>();
    CHECK(updates < steps);
    // Each overflow halves it.
    CHECK(saved.at("step/scale").item<float>() == 65536 >> (steps - updates));
    Trainer second(overflowing_run(10_ba));
    second.restore_state(saved);
    second.fit();
    CHECK(weights_of(*second.state().model).equal(expected));
  }
  CHECK(!expected.cpu().equal(weights_of(*toy_model())));
}

TEST_CASE("eager fp16 steps do not wait for the device, overflow or not" *
          doctest::skip(!simulator::is_installed())) {
  TrainerOptions options = overflowing_run(20_ba);
  options.hparams.cuda_graphs = false;
  Trainer trainer(std::move(options));
  trainer.step();
  const simulator::Counts before = simulator::counts();
  trainer.step();
  CHECK((simulator::counts() - before).waits == 0);
}

}  // namespace composer::test::updates_test
