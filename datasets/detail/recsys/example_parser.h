#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <composer/base/export.h>
#include <composer/datasets/detail/recsys/example_columns.h>
#include <composer/datasets/detail/recsys/example_schema.h>

namespace composer::detail {

/// The features that go into each field of a batch. All but `ids` are numbers of fixed length, a
/// label or the weight is one number, and ids are not floats.
struct ExampleRoles {
  std::vector<ExampleFeature> dense;
  std::vector<ExampleFeature> binary;
  std::vector<ExampleFeature> ids;
  std::vector<ExampleFeature> labels;
  std::optional<ExampleFeature> weight;
};

/// Of the features that a tf.Example has a list for. Throws DataError.
std::vector<std::string_view> feature_names_in(std::string_view example);

/// Collects tf.Example messages. An absent feature of fixed length is zeros, but for the weight,
/// which is 1. Throws DataError, which does not say where.
class COMPOSER_API ExampleParser {
 public:
  /// `roles` must outlive it.
  explicit ExampleParser(const ExampleRoles& roles);

  /// Returns whether the example has any of the labels.
  bool add(std::string_view example);
  ExampleColumns& examples() { return examples_; }

 private:
  void find_features(std::string_view example);
  /// Appends the feature's values, and returns false if it was absent.
  template <class T>
  bool append(const ExampleFeature& feature, std::vector<T>& values) const;

  const ExampleRoles& roles_;
  /// The present example's tf.train.Feature for each name that has a role. Empty if it has none.
  std::unordered_map<std::string_view, std::string_view> found_;
  ExampleColumns examples_;
};

}  // namespace composer::detail
