// What a release has stored must open in every later one.
#include <composer/checkpoint/checkpoint.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

using namespace composer;
using namespace composer::test;

TEST_CASE("a checkpoint of version 1 opens whole, and trains on as its own hparams say") {
  const std::string folder = "tests/run/format_v1/ep1-ba7";
  const Checkpoint checkpoint = read_checkpoint(folder);
  RunHparams run =
      load<RunHparams>(builtin_registry(), {.text = checkpoint.info.value().hparams}).hparams;
  run.drop_savers();
  run.loggers.clear();
  const at::Tensor straight = trained_weights(assemble(run));

  run.trainer.load.load_path = folder;
  run.trainer.load.load_strict_model_weights = true;
  Trainer trainer(assemble(run));
  const Timestamp& time = trainer.state().timestamp;
  CHECK(time.epoch == 1);
  CHECK(time.sample == 28);
  CHECK(time.batch_in_epoch == 2);
  const NamedTensors restored = trainer.save_state();
  for (const auto& item : checkpoint.tensors) {
    CAPTURE(item.first);
    CHECK(restored.at(item.first).equal(item.second));
  }

  trainer.fit();
  CHECK(time.batch == 15);
  // The first seven batches may have been rounded by another type of CPU.
  CHECK(weights_of(*trainer.state().model).allclose(straight, 1e-3, 1e-4));
}
