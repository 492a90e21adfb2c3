// What `lm` and `c4` both are.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <composer/core/dataset.h>
#include <composer/datasets/holdout.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/datasets/text_mixins.h>

namespace composer::detail {

struct LanguageData {
  std::string_view name;
  TextFiles files;
  Documents documents;
  int64_t length = 0;
  GroupMethod grouping = GroupMethod::concat;
  /// Set for a masked model.
  std::optional<double> mlm_probability;
  /// The last rows are held out.
  Holdout holdout;
  /// Puts the other rows in an order of its own, before any are chosen.
  std::optional<uint64_t> order_seed;
  /// How many samples to serve, given the rows that there are. More than those repeat them.
  std::function<int64_t(int64_t rows)> size_for;
  /// What stands for the number of rows in synthetic data, if it is not the usual.
  std::optional<int64_t> synthetic_rows;
  Sampling sampling;
  SyntheticHparams synthetic;
};

/// For the `describe` of either.
void check_language_keys(Schema& s, GroupMethod grouping, bool masked,
                         const SyntheticHparams& synthetic);

std::shared_ptr<Dataset> open_language_data(const LanguageData& data,
                                            const DatasetContext& context);

}  // namespace composer::detail
