#include <composer/datasets/detail/recsys/parquet_examples.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/datasets/detail/recsys/parquet_blocks.h>

namespace composer::detail {
namespace {

constexpr std::string_view dataset_name = ParquetFeatures::info.name;

/// Which numbers a field takes.
struct Rule {
  bool (*allows)(float);
  std::string_view otherwise;
  /// Null and NaN are then 0, and a column may hold lists.
  bool is_feature = false;
};

constexpr Rule dense_rule{[](float /*number*/) { return true; }, "", true};
constexpr Rule binary_rule{[](float number) { return number == 0 || number == 1; },
                           "is neither 0 nor 1; move the column to dense", true};
constexpr Rule label_rule{[](float number) { return std::isfinite(number); },
                          "is no label; remove the example"};
constexpr Rule weight_rule{[](float number) { return std::isfinite(number) && number >= 0; },
                           "is no weight; give a finite number of at least 0"};

/// A field whose columns lie side by side.
struct Matrix {
  std::string field;
  Rule rule;
  /// Of its first column, among the chosen ones.
  size_t first = 0;
  std::vector<int64_t> widths;
  int64_t width = 0;
};

/// Places among the chosen columns.
struct BagColumn {
  size_t ids = 0;
  std::optional<size_t> weights;
};

struct Plan {
  std::vector<ColumnChoice> chosen;
  std::vector<Matrix> matrices;
  std::vector<BagColumn> bags;
  FeatureLayout layout;
};

/// Most writers store lists of one length like any others, so the first list may have to tell.
int64_t width_of(const ParquetReaders& files, const ColumnChoice& choice) {
  const std::array chosen{choice};
  bool has_lists = false;
  for (const auto& file : files) {
    const ParquetColumn& column = file->column(choice);
    if (column.list_length > 0) return column.list_length;
    if (!column.is_list && column.type != ValueType::null) return 1;
    if (!column.is_list) continue;
    has_lists = true;
    for (const Share run : file->runs(chosen)) {
      const std::vector<int64_t> offsets = file->read(chosen, run).front().offsets;
      if (offsets.back() > 0) return *std::ranges::upper_bound(offsets, 0);
    }
  }
  if (!has_lists) return 1;
  throw DataError("{}: the column '{}' is empty in every row; leave it out", dataset_name,
                  choice.name);
}

/// Returns the field's width.
int64_t add_matrix(Plan& plan, const ParquetReaders& files, Matrix matrix,
                   std::span<const std::string> columns, std::optional<int64_t> stated = {}) {
  matrix.first = plan.chosen.size();
  for (const std::string& name : columns) {
    const ColumnChoice& choice = plan.chosen.emplace_back(ColumnChoice{name, ReadAs::numbers});
    if (!matrix.rule.is_feature) {
      for (const auto& file : files) check_no_lists(*file, choice);
    }
    matrix.width += matrix.widths.emplace_back(width_of(files, choice));
  }
  if (stated && *stated != matrix.width) {
    throw ConfigError("{0}: {1}_width is {2}, but the {1} columns have {3} numbers; correct it",
                      dataset_name, matrix.field, *stated, matrix.width);
  }
  if (!columns.empty()) plan.matrices.push_back(matrix);
  return matrix.width;
}

Plan plan_of(const ParquetFeaturesHparams& hparams, const ParquetReaders& files) {
  Plan plan{.layout = stated_layout(hparams)};
  plan.layout.dense =
      add_matrix(plan, files, {"dense", dense_rule}, hparams.dense, hparams.dense_width);
  plan.layout.binary =
      add_matrix(plan, files, {"binary", binary_rule}, hparams.binary, hparams.binary_width);
  for (const std::string& label : hparams.labels) {
    if (std::ranges::any_of(files, [&](const auto& file) { return file->contains(label); })) {
      continue;
    }
    throw DataError("{} has no column '{}'; correct labels, or leave that key out for inference",
                    files.front()->name(), label);
  }
  add_matrix(plan, files, {"labels", label_rule}, hparams.labels);
  if (hparams.weights) add_matrix(plan, files, {"weights", weight_rule}, {&*hparams.weights, 1});

  for (const std::string& name : hparams.ids) {
    const auto described = std::ranges::find(hparams.id_columns, name, &IdColumns::name);
    const IdColumns columns = described == hparams.id_columns.end() ? IdColumns{} : *described;
    BagColumn& bags = plan.bags.emplace_back(BagColumn{plan.chosen.size()});
    plan.chosen.push_back({columns.column.value_or(name)});
    check_ids_agree(files, plan.chosen.back().name);
    if (!columns.weights) continue;
    bags.weights = plan.chosen.size();
    plan.chosen.push_back({*columns.weights, ReadAs::numbers});
  }
  return plan;
}

std::string number_text(float number) {
  return std::isnan(number) ? "null or NaN" : fmt::to_string(number);
}

class ExampleFiles final : public ParquetBlocks {
 public:
  ExampleFiles(const ParquetReaders& files, Plan plan)
      : ParquetBlocks(files, plan.chosen), plan_(std::move(plan)) {}

  Batch read(int64_t block) const override {
    const ParquetBlock examples = decode(block);
    Batch batch;
    for (const Matrix& matrix : plan_.matrices) {
      const at::Tensor numbers = numbers_of(examples, matrix);
      batch.set(matrix.field, matrix.field == "weights" ? numbers.squeeze(1) : numbers);
    }
    if (!plan_.bags.empty()) batch.set("sparse", bags_of(examples));
    return batch;
  }

  FeatureLayout layout() const override { return plan_.layout; }

  void use_features(const FeatureLayout& needed) override {
    check_features(dataset_name, plan_.layout, needed);
    for (size_t i = 0; i < plan_.bags.size(); ++i) {
      check_ids_fit_vocabulary(files(), chosen()[plan_.bags[i].ids].name, needed,
                               plan_.layout.ids[i].name);
    }
  }

 private:
  at::Tensor numbers_of(const ParquetBlock& examples, const Matrix& matrix) const {
    at::Tensor numbers = at::zeros({examples.rows.size(), matrix.width}, at::kFloat);
    auto* corner = numbers.mutable_data_ptr<float>();
    for (size_t column = matrix.first; const int64_t width : matrix.widths) {
      const ColumnValues& values = examples.columns[column];
      const std::string& name = chosen()[column++].name;
      for (int64_t row = 0; row < examples.rows.size(); ++row) {
        const std::span cell(values.numbers.data() + values.start(row), values.length(row));
        const bool is_missing = cell.empty() || (cell.size() == 1 && std::isnan(cell.front()));
        if (std::ssize(cell) != width && !is_missing) {
          throw DataError(
              "{}: it has {} numbers, but the column's first list has {}; pad the lists to one "
              "length",
              examples.place(row, name), cell.size(), width);
        }
        for (size_t i = 0; i < cell.size(); ++i) {
          if (std::isnan(cell[i]) && matrix.rule.is_feature) continue;
          if (!matrix.rule.allows(cell[i])) {
            throw DataError("{}: {} {}", examples.place(row, name), number_text(cell[i]),
                            matrix.rule.otherwise);
          }
          // One infinite feature would make every weight NaN.
          if (std::isfinite(cell[i])) corner[(row * matrix.width) + i] = cell[i];
        }
      }
      corner += width;
    }
    return numbers;
  }

  KeyedJaggedTensor bags_of(const ParquetBlock& examples) const {
    const bool is_weighted = std::ranges::any_of(
        plan_.bags, [](const BagColumn& bags) { return bags.weights.has_value(); });
    std::vector<int64_t> ids;
    std::vector<int64_t> offsets{0};
    std::vector<float> weights;
    for (const BagColumn& bags : plan_.bags) {
      const ColumnValues& values = examples.columns[bags.ids];
      for (int64_t row = 0; row < examples.rows.size(); ++row) {
        for (int64_t i = 0; i < values.length(row); ++i) {
          if (values.is_null(values.start(row) + i)) continue;
          ids.push_back(values.ids[values.start(row) + i]);
          if (is_weighted) weights.push_back(bags.weights ? weight_of(examples, bags, row, i) : 1);
        }
        offsets.push_back(std::ssize(ids));
      }
    }
    return {names_of(plan_.layout.ids),
            JaggedTensor::from_offsets(at::tensor(ids), at::tensor(offsets),
                                       is_weighted ? at::tensor(weights) : at::Tensor())};
  }

  float weight_of(const ParquetBlock& examples, const BagColumn& bags, int64_t row,
                  int64_t i) const {
    const ColumnValues& weights = examples.columns[*bags.weights];
    const std::string& name = chosen()[*bags.weights].name;
    if (const int64_t ids = examples.columns[bags.ids].length(row); weights.length(row) != ids) {
      throw DataError("{}: it has {} weights for the {} ids of '{}'; give one for each",
                      examples.place(row, name), weights.length(row), ids, chosen()[bags.ids].name);
    }
    const float weight = weights.numbers[weights.start(row) + i];
    if (std::isfinite(weight)) return weight;
    throw DataError("{}: an id's weight is {}; give it a finite one", examples.place(row, name),
                    number_text(weight));
  }

  Plan plan_;
};

}  // namespace

FeatureLayout stated_layout(const ParquetFeaturesHparams& hparams) {
  FeatureLayout layout{.dense = hparams.dense_width.value_or(std::ssize(hparams.dense)),
                       .binary = hparams.binary_width.value_or(std::ssize(hparams.binary)),
                       .tasks = hparams.labels,
                       .columns = hparams.dense};
  layout.columns.insert(layout.columns.end(), hparams.binary.begin(), hparams.binary.end());
  for (const std::string& name : hparams.ids) layout.ids.push_back({.name = name});
  return layout;
}

std::unique_ptr<BlockSource> parquet_examples(const ParquetFeaturesHparams& hparams) {
  const ParquetReaders files = open_parquet_data(dataset_name, hparams.files);
  return std::make_unique<ExampleFiles>(files, plan_of(hparams, files));
}

}  // namespace composer::detail
