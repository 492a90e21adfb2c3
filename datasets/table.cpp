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

namespace composer {
namespace {

using detail::TableColumns;
using Names = std::vector<std::string>;

/// What must be the same in training and evaluation. It is found from the training table.
struct Layout {
  Names features;
  Names target;
  Task task = Task::regression;
  Names classes;
  /// By feature. Empty unless inputs are standardised.
  std::vector<double> means;
  std::vector<double> deviations;
};

bool has_repeats(const Names& names) {
  return std::set(names.begin(), names.end()).size() < names.size();
}

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Layout column_layout(const TableColumns& table, const TableDatasetHparams& hparams) {
  // First, so that a misspelt target is not taken for a feature.
  for (const std::string& name : hparams.target) table.index_of(name);
  Layout layout{.features = hparams.features, .target = hparams.target, .classes = hparams.classes};
  if (layout.features.empty()) layout.features = table.names_except(hparams.target);

  if (!hparams.classes.empty()) {
    layout.task = Task::classification;
  } else if (hparams.target.size() == 1) {
    const std::string& target = hparams.target.front();
    layout.task = hparams.task ? *hparams.task : detail::find_task(table, target);
    if (layout.task == Task::classification) layout.classes = detail::find_classes(table, target);
  }

  if (!hparams.standardize.value_or(false)) return layout;
  for (const std::string& name : layout.features) {
    const at::Tensor values =
        detail::served_rows(at::tensor(table.numbers(name), at::kDouble), hparams.holdout);
    const bool constant = values.min().equal(values.max());
    layout.means.push_back(values.mean().item<double>());
    layout.deviations.push_back(constant ? 1 : values.std(/*unbiased=*/false).item<double>());
  }
  return layout;
}

/// Standardises before it rounds to fp32, which keeps the digits of values far from zero.
at::Tensor matrix_of(const TableColumns& table, const Names& names, const Layout& scaling = {}) {
  at::Tensor matrix = at::empty({table.rows(), std::ssize(names)}, at::kFloat);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    const at::Tensor values = at::tensor(table.numbers(names[i]), at::kDouble);
    if (!scaling.means.empty()) values.sub_(scaling.means[i]).div_(scaling.deviations[i]);
    matrix.select(1, i).copy_(values);
  }
  return matrix;
}

detail::LoadedSamples load_samples(const TableColumns& table, const Layout& layout, bool labelled) {
  detail::LoadedSamples samples{.inputs = matrix_of(table, layout.features, layout)};
  if (layout.task == Task::regression) {
    samples.num_targets = std::ssize(layout.target);
    if (labelled) samples.targets = matrix_of(table, layout.target);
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

void check_agreement(const TableDatasetHparams& own, const Layout& layout) {
  const TableDatasetHparams& training = *own.training;
  const auto check = [&](bool agrees, std::string_view key, const auto& wanted) {
    if (agrees) return;
    throw ConfigError("table: {} must have the training table's {}, {}; leave the key out",
                      own.path.string(), key, wanted);
  };
  check(own.target.empty() || own.target == training.target, "target", training.target);
  check(own.features.empty() || own.features == layout.features, "features", layout.features);
  check(own.task.value_or(layout.task) == layout.task, "task", name_of(layout.task));
  check(own.classes.empty() || own.classes == layout.classes, "classes", layout.classes);
  const bool standardized = !layout.means.empty();
  check(own.standardize.value_or(standardized) == standardized, "standardize", standardized);
}

detail::LoadedSamples read_like_training(const TableDatasetHparams& hparams) {
  const TableDatasetHparams& training = *hparams.training;
  const Layout layout = column_layout(open_columns(training), training);
  check_agreement(hparams, layout);
  const TableColumns table(hparams, joined(layout.features, training.target));
  const auto is_there = [&](const std::string& name) { return table.contains(name); };
  const bool labelled = std::ranges::any_of(training.target, is_there);
  if (!labelled && !hparams.target.empty()) {
    throw DataError(
        "{} has no targets to evaluate against; add the column '{}', or use it only to predict",
        hparams.path.string(), training.target.front());
  }
  return load_samples(table, layout, labelled);
}

detail::LoadedSamples read_alone(const TableDatasetHparams& hparams,
                                 const DatasetContext& context) {
  const TableColumns table = open_columns(hparams);
  const Layout layout = column_layout(table, hparams);
  if (context.split != "train") {
    const bool own_order = hparams.classes.empty() && !detail::are_indices(layout.classes);
    if (own_order || !layout.means.empty()) {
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
  if (!samples.num_classes) return fmt::format("regression of '{}'", fmt::join(target, "', '"));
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
  s.check(!has_repeats(classes), "classes", "names a class twice");
  s.check(classes.empty() || task != Task::regression, "classes",
          "are not for regression; remove them, or the task");
  s.check(target.size() < 2 || (classes.empty() && task != Task::classification), "target",
          "must be one column for classification");
}

std::shared_ptr<Dataset> Table::build(const Hparams& hparams, const DatasetContext& context) {
  detail::LoadedSamples samples =
      hparams.training ? read_like_training(hparams) : read_alone(hparams, context);
  samples.select(hparams.holdout);
  if (!hparams.training) samples.summary = summary_of(samples, hparams.target);
  return detail::serve(samples, hparams.residence, hparams.synthetic, hparams.sampling, context);
}

}  // namespace composer
