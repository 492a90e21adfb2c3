#include <composer/run/detail/evaluation_data.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/datasets/ade20k.h>
#include <composer/datasets/arrays.h>
#include <composer/datasets/cifar.h>
#include <composer/datasets/image_folder.h>
#include <composer/datasets/mnist.h>
#include <composer/datasets/table.h>
#include <composer/datasets/text_mixins.h>
#include <composer/run/detail/text_data.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Data = Choice<Dataset>;

struct EvaluationSet {
  std::string label;
  Data* data;
};

std::vector<EvaluationSet> evaluation_sets(RunHparams& run) {
  std::vector<EvaluationSet> sets;
  sets.reserve(run.evaluators.size() + 1);
  for (auto& [hparams, data] : run.evaluators) sets.push_back({hparams.label, &data});
  if (run.val_dataset) sets.push_back({EvaluatorHparams().label, &run.val_dataset});
  return sets;
}

/// The training data may be on another machine.
bool is_at_hand(const fs::path& path) {
  std::error_code ignored;
  return is_url(path.string()) || fs::exists(expand_home(path.string()), ignored);
}

template <class T>
void inherit(std::optional<T>& own, const std::optional<T>& training) {
  if (!own) own = training;
}

void follow(ImageFolderHparams& own, const ImageFolderHparams& training, Purpose /*purpose*/) {
  const auto folder = training.classes_from ? training.classes_from : training.datadir;
  if (folder && is_at_hand(*folder)) own.training_folder = folder;
  inherit(own.crop_size, training.crop_size);
  inherit(own.mean, training.mean);
  inherit(own.std, training.std);
}

void follow(TableDatasetHparams& own, const TableDatasetHparams& training, Purpose purpose) {
  own.training = std::make_shared<const TableDatasetHparams>(training);
  if (purpose != Purpose::prediction && own.target.empty()) own.target = training.target;
}

void follow(ArraysHparams& own, const ArraysHparams& training, Purpose purpose) {
  if (own.targets) inherit(own.task, training.task);
  inherit(own.ignore_label, training.ignore_label);
  inherit(own.integer_inputs, training.integer_inputs);
  // In training, the model has its outputs from the training set itself.
  if (purpose != Purpose::training &&
      is_at_hand(training.path.value_or(training.targets.value_or("")))) {
    own.training = std::make_shared<const ArraysHparams>(training);
  }
}

template <class Hparams>
void follow_if_both(Data& own, const Data& training, Purpose purpose) {
  auto* follower = own.find<Hparams>();
  const auto* leader = training.find<Hparams>();
  if (follower != nullptr && leader != nullptr) follow(*follower, *leader, purpose);
}

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return a == b || fs::equivalent(expand_home(a.string()), expand_home(b.string()), ignored);
}

/// Whether the two have the same samples, before any are held out.
bool same_source(const Data& a, const Data& b) {
  if (a.name() != b.name()) return false;
  if (const auto* table = a.find<TableDatasetHparams>()) {
    return same_file(table->path, b.find<TableDatasetHparams>()->path);
  }
  if (const auto* images = a.find<ImageFolderHparams>()) {
    const auto& other = b.find<ImageFolderHparams>()->datadir;
    return images->datadir && other && same_file(*images->datadir, *other);
  }
  if (const auto* arrays = a.find<ArraysHparams>()) {
    const ArraysHparams& other = *b.find<ArraysHparams>();
    if (!arrays->path || !other.path)
      return same_file(arrays->path.value_or(arrays->inputs), other.path.value_or(other.inputs));
    return same_file(*arrays->path, *other.path) && arrays->inputs == other.inputs;
  }
  if (const auto* mnist = a.find<MnistHparams>())
    return mnist->is_train == b.find<MnistHparams>()->is_train;
  if (const auto* cifar = a.find<CifarHparams>())
    return cifar->is_train == b.find<CifarHparams>()->is_train;
  if (a.find<TextFiles>() != nullptr) return same_text(a, b);
  // Of a user's own dataset, only the name is known.
  return true;
}

bool uses_holdout(const EvaluationSet& set) {
  const auto* split = set.data->find<Holdout>();
  return split != nullptr && split->use_holdout;
}

// The samples of a smaller holdout are among those of a larger one.
void check_holdout(const EvaluationSet& set, const Data& training, bool holdout_is_used) {
  const auto* own = set.data->find<Holdout>();
  const auto* trained = training.find<Holdout>();
  if (own == nullptr || trained == nullptr || own->holdout == 0 ||
      !same_source(*set.data, training))
    return;
  if (own->use_holdout == trained->use_holdout) {
    // Beside a score on the held-out samples, one on the others is meant.
    if (!own->use_holdout && holdout_is_used) return;
    throw ConfigError(
        "the evaluation set '{}' has the samples that train_dataset trains on; set use_holdout: "
        "true on it, and only on it",
        set.label);
  }
  if (own->use_holdout ? own->holdout > trained->holdout : own->holdout < trained->holdout) {
    throw ConfigError(
        "the evaluation set '{}' has holdout {}, but train_dataset {}, so they share samples; make "
        "the two equal",
        set.label, own->holdout, trained->holdout);
  }
}

void check_has_targets(const EvaluationSet& set) {
  const auto* arrays = set.data->find<ArraysHparams>();
  const auto* scenes = set.data->find<Ade20kHparams>();
  const auto check = [&](bool lacks, std::string_view fix) {
    if (!lacks) return;
    throw ConfigError("the evaluation set '{}' has no targets; {}, or use it only to predict",
                      set.label, fix);
  };
  check(arrays != nullptr && !arrays->targets, "set targets");
  check(scenes != nullptr && scenes->split == Ade20kSplit::test, "set split to val");
}

void link(RunHparams& run, Purpose purpose) {
  const std::vector<EvaluationSet> sets = evaluation_sets(run);
  for (const EvaluationSet& set : sets) {
    follow_if_both<ImageFolderHparams>(*set.data, run.train_dataset, purpose);
    follow_if_both<TableDatasetHparams>(*set.data, run.train_dataset, purpose);
    follow_if_both<ArraysHparams>(*set.data, run.train_dataset, purpose);
    follow_text(*set.data, set.label, run.train_dataset, purpose);
    if (purpose != Purpose::prediction) {
      check_has_targets(set);
      check_holdout(set, run.train_dataset, std::ranges::any_of(sets, uses_holdout));
      continue;
    }
    auto* images = set.data->find<ImageFolderHparams>();
    if (images != nullptr) images->for_prediction = true;
    // The split was of the training data, and these are other samples.
    if (uses_holdout(set) && set.data->name() == run.train_dataset.name() &&
        !same_source(*set.data, run.train_dataset)) {
      *set.data->find<Holdout>() = {};
      if (images != nullptr) images->is_train = false;
    }
  }
}

}  // namespace

void follow_training_data(RunHparams& run) {
  if (run.train_dataset) link(run, Purpose::training);
}

void drop_training_data(RunHparams& run, Purpose purpose) {
  link(run, purpose);
  run.train_dataset = {};
}

}  // namespace composer::detail
