#include <composer/data/dataset_extras.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/test.h>

using namespace composer;

TEST_CASE("an evaluation folder that lacks a class keeps the training folder's labels") {
  const test::TemporaryFolder folder;
  for (const auto* name : {"train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"}) folder.write(name, "");
  const std::string yaml = fmt::format(
      "model: {{mlp: {{hidden_sizes: []}}}}\n"
      "train_dataset: {{image_folder: {{datadir: {0}/train, crop_size: 2}}}}\n"
      "val_dataset: {{image_folder: {{datadir: {0}/val, crop_size: 2, is_train: false}}}}\n"
      "max_duration: 1ep\ntrain_batch_size: 1\noutput_dir: {0}\n",
      folder.path().string());
  const TrainerOptions options =
      assemble(load<RunHparams>(builtin_registry(), {.text = yaml}).hparams);
  const auto names =
      dynamic_cast<const NamesClasses&>(*options.evaluators.at(0).data).class_names();
  CHECK(std::vector(names.begin(), names.end()) == std::vector<std::string>{"a", "b"});
}
