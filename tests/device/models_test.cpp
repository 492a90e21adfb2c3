#include <tests/device/test_device.h>

namespace composer::test::models_test {
namespace {

/// Without dropout, whose draws differ from one kind of device to another.
at::Tensor first_update(TrainerOptions options) {
  options.callbacks.push_back(
      on(Event::before_forward, [](State& state) { state.model->network().eval(); }));
  Trainer trainer(std::move(options));
  const at::Tensor before = weights_of(*trainer.state().model);
  trainer.step();
  return (weights_of(*trainer.state().model) - before).cpu();
}

}  // namespace

TEST_CASE("every model's first update is that of plain ATen on the CPU") {
  const TemporaryFolder folder;
  for_each_model([&](RunHparams run) {
    run.output_dir = folder.path();
    run.optimizers = SGD::with({.lr = 1});
    run.trainer.seed = 1;
    const at::Tensor update = first_update(on_test_device(run));
    const at::Tensor expected = first_update(in_plain_aten(run));
    CHECK((update - expected).norm().item<double>() < 1e-3 * expected.norm().item<double>());
  });
}

}  // namespace composer::test::models_test
