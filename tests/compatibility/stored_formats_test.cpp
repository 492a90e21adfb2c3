// What a release has stored must open in every later one.
#include <algorithm>
#include <string>

#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/table.h>
#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/detail/later_keys.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/needs.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::stored_formats_test {

TEST_CASE("a checkpoint of version 1 opens whole, and trains on as its own hparams say") {
  const std::string folder = "tests/compatibility/checkpoint_v1/ep1-ba7";
  const detail::Checkpoint checkpoint = detail::read_checkpoint(folder);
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

TEST_CASE("a checkpoint of version 1 says how its table was read" * needs_tables()) {
  const TemporaryFolder folder;
  const Conventions trained =
      detail::read_manifest("tests/compatibility/files_v1/table_checkpoint").info.conventions;
  const auto data =
      TableDataset::make({.path = folder.write("new.csv", "kind,town,size\ncat,Rome,110\n")},
                         {.split = "eval", .trained = trained});
  const Batch batch = data->batch(std::vector<int64_t>{0}, RandomKey());
  // Training had the sizes 101 and 107, the towns Oslo and Rome, and the kinds ant and cat.
  CHECK(batch[0].equal(at::tensor({2.F, 0.F, 1.F}).unsqueeze(0)));
  CHECK(batch[1].item<int64_t>() == 1);
}

TEST_CASE("a token file of version 1 opens") {
  const auto data = Lm::make({.files = {.datadir = {"tests/compatibility/files_v1/text.tokens"},
                                        .tokenizer_name = "bytes"},
                              .documents = {.line_by_line = true},
                              .max_seq_length = 7});
  const at::Tensor ids = data->batch(std::vector<int64_t>{0}, RandomKey())["input_ids"];
  // A byte's id is 4 more than its value, and 2 ends a line.
  CHECK(ids.flatten().equal(
      at::tensor({'a' + 4, 'b' + 4, 2, 'c' + 4, 'd' + 4, 'e' + 4, 2}, at::kLong)));
}

TEST_CASE("a key that is newer than the checkpoint has changed only if it is not at its default") {
  const std::string folder = "tests/compatibility/checkpoint_v1/ep1-ba7";
  const std::string saved = detail::read_checkpoint(folder).info.value().hparams;
  REQUIRE(saved.find("eval_train_batches") == std::string::npos);
  RunHparams run = load<RunHparams>(builtin_registry(), {.text = saved}).hparams;
  run.trainer.load.load_path = folder;
  const auto last_notice = [&] {
    TrainerOptions options = assemble(run);
    const auto log = std::make_shared<Recorder>();
    options.loggers = {log};
    options.callbacks.clear();
    const Trainer trainer(options);
    return log->notices.back();
  };
  CHECK(last_notice().starts_with("resuming from"));
  run.eval_train_batches = 2;
  CHECK(last_notice() == "changed since the checkpoint: eval_train_batches (0 to 2)");
}

TEST_CASE("an older dump gets the defaults of its plugins' newer keys, and keeps its own text") {
  const RunHparams run = load<RunHparams>(builtin_registry(), {.text = R"(
model: mlp
train_dataset: {synthetic: {total_dataset_size: 8, data_shape: [3], num_classes: 2}}
train_batch_size: 4
max_duration: 1ep
learners: {optimizer: adam}
run_name: a$${b}
)"})
                             .hparams;
  const std::string present = dump(run);
  std::string older = present;
  for (const std::string_view line : {"        amsgrad: false\n", "    loss_name: total\n"}) {
    older.erase(older.find(line), line.size());
  }
  const std::string completed =
      composer::detail::with_later_keys(older, "a test", composer::detail::slot_of(run));
  const detail::FlatHparams leaves = detail::flatten_yaml(completed, "a test");
  CHECK(std::ranges::is_permutation(leaves, detail::flatten_yaml(present, "a test")));
}

}  // namespace composer::test::stored_formats_test
