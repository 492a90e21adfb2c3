#include <composer/datasets/table.h>

#include <algorithm>
#include <set>
#include <span>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/table_file.h>
#include <composer/datasets/detail/loaded_samples.h>
#include <composer/datasets/detail/table_columns.h>
#include <composer/datasets/detail/table_labels.h>
#include <composer/datasets/detail/table_layout.h>

namespace composer {
namespace {

using detail::TableColumns;
using detail::TableLayout;
using Names = std::vector<std::string>;

bool has_repeats(const Names& names) {
  return std::set(names.begin(), names.end()).size() < names.size();
}

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

detail::LoadedSamples load_samples(const TableColumns& table, const TableLayout& layout,
                                   bool labelled) {
  detail::LoadedSamples samples{.inputs = layout.inputs_of(table),
                                .conventions = layout.conventions()};
  if (layout.classes.empty()) {
    samples.num_targets = std::ssize(layout.target);
    if (labelled) samples.targets = TableLayout{.features = layout.target}.inputs_of(table);
  } else {
    samples.num_classes = std::ssize(layout.classes);
    samples.class_names = layout.classes;
    if (labelled) {
      samples.targets =
          at::tensor(detail::labels_of(table, layout.target[0], layout.classes), at::kLong);
    }
  }
  return samples;
}

TableColumns open_columns(const TableDatasetHparams& hparams) {
  if (hparams.target.empty()) {
    throw ConfigError("table: {} needs target, the name of the column to predict",
                      hparams.path.string());
  }
  return {hparams, joined(hparams.features, hparams.target)};
}

void check_agreement(const TableDatasetHparams& own, const TableLayout& layout, bool resumes) {
  const auto check = [&](bool agrees, std::string_view key, const auto& wanted) {
    if (agrees) return;
    throw ConfigError("table: {} must have the training table's {}, {}; leave the key out{}",
                      own.path.string(), key, wanted,
                      resumes ? ", or set load_weights_only to fine-tune" : "");
  };
  const auto check_list = [&](const Names& given, std::string_view key, const Names& wanted) {
    check(given.empty() || given == wanted, key, wanted);
  };
  const auto check_value = [&](const auto& given, std::string_view key, auto wanted,
                               const auto& shown) {
    check(given.value_or(wanted) == wanted, key, shown);
  };
  const SupervisedTask task =
      layout.classes.empty() ? SupervisedTask::regression : SupervisedTask::classification;
  check_list(own.target, "target", layout.target);
  check_list(own.features, "features", layout.features);
  check_value(own.task, "task", task, name_of(task));
  check_list(own.classes, "classes", layout.classes);
  check_value(own.standardize, "standardize", layout.standardizes, layout.standardizes);
  check_value(own.fill_missing, "fill_missing", layout.fills_missing, layout.fills_missing);
  check(
      own.categorical.empty() || std::ranges::is_permutation(own.categorical, layout.categorical()),
      "categorical", layout.categorical());
}

detail::LoadedSamples read_like_training(const TableDatasetHparams& hparams,
                                         const TableLayout& layout, bool resumes) {
  check_agreement(hparams, layout, resumes);
  const TableColumns table(hparams, joined(layout.features, layout.target));
  const auto is_there = [&](const std::string& name) { return table.contains(name); };
  const bool labelled = std::ranges::any_of(layout.target, is_there);
  if (!labelled && !hparams.target.empty()) {
    throw DataError(
        "{} has no targets to evaluate against; add the column '{}', or use it only to predict",
        hparams.path.string(), layout.target.front());
  }
  return load_samples(table, layout, labelled);
}

detail::LoadedSamples read_alone(const TableDatasetHparams& hparams,
                                 const DatasetContext& context) {
  const TableColumns table = open_columns(hparams);
  const TableLayout layout = detail::find_layout(table, hparams);
  if (context.split != "train") {
    const bool own_order = hparams.classes.empty() && !detail::are_indices(layout.classes);
    if (own_order || !layout.means.empty() || !layout.categories.empty()) {
      throw ConfigError(
          "table: the {} of {} could differ from training's; set train_dataset to the "
          "training table{}",
          own_order ? "class order" : "statistics", hparams.path.string(),
          own_order ? ", or list classes" : "");
    }
  }
  return load_samples(table, layout, /*labelled=*/true);
}

std::string summary_of(const detail::LoadedSamples& samples, const Names& target) {
  if (!samples.num_classes) {
    // Beyond this, an optimizer's usual steps take very long to reach the targets.
    constexpr float large = 100;
    const auto size = samples.targets.abs().mean().item<float>();
    const std::string advice = fmt::format(
        ", whose values are around {:.3g} and are not standardised; the model learns much sooner "
        "if they are scaled to about 1",
        size);
    return fmt::format("regression of '{}'{}", fmt::join(target, "', '"),
                       size > large ? advice : "");
  }
  const std::span labels(samples.targets.const_data_ptr<int64_t>(), samples.targets.numel());
  return fmt::format("classification of '{}', with {}", target.front(),
                     detail::count_classes(labels, samples.class_names));
}

}  // namespace

void TableDatasetHparams::describe(Schema& s) {
  s.field("path", path, "A CSV or TSV file, which may be gzipped, or a Parquet file").required();
  s.field("target", target, "The column to predict; for regression, one or several");
  s.field("features", features, "The input columns, in order; by default, all others");
  s.field("task", task, "By default, what the target's values suggest");
  s.field("classes", classes, "The labels, in the order of the logits; by default, sorted");
  s.field("standardize", standardize,
          "Give each feature mean 0 and deviation 1 over the training table; by default, false");
  s.field("categorical", categorical,
          "Features whose values are names. Each name becomes an input that is 0 or 1");
  s.field("fill_missing", fill_missing,
          "Give a missing number its feature's mean over the training table; by default, false");
  s.field("delimiter", delimiter, "One character, or `tab`; by default, found from the file");
  s.field("decimal", decimal, "The decimal mark; by default, found from the file");
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(residence);
  s.mixin(synthetic);
  synthetic.check_format(s, {.data_shape = {std::max<int64_t>(std::ssize(features), 1)}});

  s.check(!delimiter || detail::delimiter_named(*delimiter), "delimiter",
          "must be `tab`, or one character that is no quote or line end");
  s.check(!has_repeats(target), "target", "names a column twice");
  s.check(!has_repeats(joined(features, target)) || has_repeats(target), "features",
          "names a column twice, or names a target");
  s.check(!has_repeats(categorical), "categorical", "names a column twice");
  s.check(!has_repeats(classes), "classes", "names a class twice");
  s.check(classes.empty() || task != SupervisedTask::regression, "classes",
          "are not for regression; remove them, or the task");
  s.check(target.size() < 2 || (classes.empty() && task != SupervisedTask::classification),
          "target", "must be one column for classification");
}

std::shared_ptr<Dataset> TableDataset::build(const Hparams& hparams,
                                             const DatasetContext& context) {
  std::optional<TableLayout> layout = TableLayout::from(context.trained);
  if (const auto& training = hparams.training; training && !layout) {
    layout = detail::find_layout(open_columns(*training), *training);
  }
  detail::LoadedSamples samples =
      layout ? read_like_training(hparams, *layout, context.split == "train")
             : read_alone(hparams, context);
  samples.select(hparams.holdout);
  if (!hparams.training && samples.targets.defined()) {
    samples.summary = summary_of(samples, samples.conventions.at("target"));
  }
  return detail::serve(samples, hparams.residence, hparams.synthetic, hparams.sampling, context);
}

}  // namespace composer
