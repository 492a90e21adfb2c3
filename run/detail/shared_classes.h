#pragma once

#include <filesystem>
#include <system_error>

#include <composer/base/files.h>
#include <composer/datasets/image_folder.h>
#include <composer/run/assemble.h>

namespace composer::detail {

/// Makes evaluation folders number their classes as the training folder does, if that is here.
inline void share_classes(RunHparams& run) {
  const auto* training = run.train_dataset.find<ImageFolderHparams>();
  if (training == nullptr) return;
  const auto folder = training->classes_from ? training->classes_from : training->datadir;
  std::error_code ignored;
  if (!folder || !std::filesystem::is_directory(expand_home(folder->string()), ignored)) return;

  const auto share_with = [&](Choice<Dataset>& dataset) {
    auto* own = dataset.find<ImageFolderHparams>();
    if (own != nullptr && !own->classes_from) own->classes_from = folder;
  };
  share_with(run.val_dataset);
  for (auto& evaluator : run.evaluators) share_with(evaluator.eval_dataset);
}

}  // namespace composer::detail
