#include <tests/device/test_device.h>

namespace composer::test::plugins_test {
namespace {

/// On a GPU, Muon orthogonalises in bf16.
bool is_close(const RunHparams& run, const at::Tensor& a, const at::Tensor& b, double tolerance) {
  if (on_gpu() && run.optimizers && run.optimizers.name() == "muon") tolerance = 1e-2;
  return a.cpu().allclose(b.cpu(), tolerance, tolerance);
}

}  // namespace

TEST_CASE("every plugin gives the update of plain ATen on the CPU") {
  for_each_plugin(
      [](const RunHparams& run) {
        CHECK(is_close(run, trained_weights(on_test_device(run)),
                       trained_weights(in_plain_aten(run)), 1e-4));
      },
      /*batch_norm_and_dropout=*/false);
}

TEST_CASE("every plugin resumes bit for bit") {
  for_each_plugin([](const RunHparams& run) {
    Trainer first(on_test_device(run));
    for (int i = 0; i < 3; ++i) first.step();
    Trainer second(on_test_device(run));
    second.restore_state(first.save_state());
    first.fit();
    second.fit();
    CHECK(weights_of(*second.state().model).equal(weights_of(*first.state().model)));
  });
}

TEST_CASE("every plugin gives the same update in microbatches") {
  for_each_plugin(
      [](const RunHparams& run) {
        RunHparams split = run;
        split.trainer.device_train_microbatch_size = CountOrAuto{4};
        CHECK(is_close(run, trained_weights(on_test_device(split)),
                       trained_weights(on_test_device(run)), 1e-5));
      },
      /*batch_norm_and_dropout=*/false);
}

}  // namespace composer::test::plugins_test
