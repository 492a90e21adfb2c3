// Every registered plugin goes through these without being asked. One that has required keys
// needs a line in plugin_settings.h.
#include <string>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/builtins.h>

#include <tests/cli/resuming.h>
#include <tests/run/sweeps.h>
#include <tests/support/composer_process.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::plugin_sweep_test {
namespace {

/// Trains once, and then three times more from ever later checkpoints, each in a new process.
void check_restarts(RunHparams run) {
  const TemporaryFolder folder;
  run.output_dir = folder.path();
  run.process.num_threads = 1;
  run.save = {.folder = folder / "saved", .filename = "{batch}", .save_interval = 1_ba};
  run.trainer.load.autoresume = true;
  // A second saver's folder would keep the later checkpoints, and the run would go on from those.
  for (auto& callback : run.callbacks) {
    if (auto* saver = callback.find<CheckpointSaverHparams>()) saver->weights_only = true;
  }
  const std::string file = folder.write("run.yaml", dump(run));
  const auto train = [&] {
    const Outcome outcome = ComposerProcess(folder.path(), {"-f", file}).wait();
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.err;
  };
  train();
  const int64_t end = detail::read_manifest(folder / "saved/latest").info.time.batch;
  std::filesystem::copy(folder / "saved" / std::to_string(end), folder / "straight");

  // Inside an epoch, at its end, and inside the next.
  for (const int64_t batch : {1, 4, 6}) {
    for (int64_t later = batch + 1; later <= end; ++later) {
      std::filesystem::remove_all(folder / "saved" / std::to_string(later));
    }
    CHECK(train() == doctest::Contains(fmt::format("/{0}, at batch {0}", batch).c_str()));
  }
  CHECK(differences(folder / "saved", folder / "straight") == "");
}

}  // namespace

TEST_CASE("every plugin's dump loads back to the same run") {
  for_each_plugin([](const RunHparams& run) {
    const RunHparams again = load<RunHparams>(builtin_registry(), {.text = dump(run)}).hparams;
    CHECK(dump(again) == dump(run));
    CHECK(trained_weights(assemble_apart(again)).equal(trained_weights(assemble_apart(run))));
  });
}

TEST_CASE("with every plugin, three restarts in new processes equal one straight run") {
  for_each_plugin(check_restarts);
}

TEST_CASE("with every model, three restarts in new processes equal one straight run") {
  for_each_model(check_restarts);
}

}  // namespace composer::test::plugin_sweep_test
