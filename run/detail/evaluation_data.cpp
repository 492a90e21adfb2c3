#include <composer/run/detail/evaluation_data.h>

#include <filesystem>
#include <memory>
#include <system_error>

#include <composer/base/files.h>
#include <composer/datasets/image_folder.h>
#include <composer/datasets/table.h>

namespace composer::detail {
namespace {

void follow(ImageFolderHparams& own, const ImageFolderHparams& training, bool /*needs_targets*/) {
  const auto folder = training.classes_from ? training.classes_from : training.datadir;
  std::error_code ignored;
  if (!own.classes_from && folder &&
      std::filesystem::is_directory(expand_home(folder->string()), ignored)) {
    own.classes_from = folder;
  }
}

void follow(TableHparams& own, const TableHparams& training, bool needs_targets) {
  own.training = std::make_shared<const TableHparams>(training);
  if (needs_targets && own.target.empty()) own.target = training.target;
}

template <class Hparams>
void link(RunHparams& run, bool needs_targets) {
  const auto* training = run.train_dataset.find<Hparams>();
  if (training == nullptr) return;
  const auto link_one = [&](Choice<Dataset>& dataset) {
    if (auto* own = dataset.find<Hparams>()) follow(*own, *training, needs_targets);
  };
  link_one(run.val_dataset);
  for (EvaluatorEntry& evaluator : run.evaluators) link_one(evaluator.eval_dataset);
}

void link_all(RunHparams& run, bool needs_targets) {
  link<ImageFolderHparams>(run, needs_targets);
  link<TableHparams>(run, needs_targets);
}

}  // namespace

void follow_training_data(RunHparams& run) { link_all(run, /*needs_targets=*/true); }

void drop_training_data(RunHparams& run) {
  link_all(run, /*needs_targets=*/false);
  run.train_dataset = {};
}

}  // namespace composer::detail
