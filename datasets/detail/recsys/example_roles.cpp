#include <composer/datasets/detail/recsys/example_roles.h>

#include <algorithm>
#include <string>
#include <string_view>

#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

using Names = std::vector<std::string>;
using ExampleFeatures = std::vector<ExampleFeature>;

/// What a role asks of a feature.
struct Form {
  std::string_view description;
  bool (*fits)(const ExampleFeature&);
};

constexpr Form number_form{
    "a float_list or int64_list of fixed length",
    [](const ExampleFeature& f) { return f.kind != ListKind::bytes_list && f.length.has_value(); }};
constexpr Form one_number{"a float_list or int64_list of length 1", [](const ExampleFeature& f) {
                            return f.kind != ListKind::bytes_list && f.length == 1;
                          }};
constexpr Form id_form{"an int64_list or bytes_list",
                       [](const ExampleFeature& f) { return f.kind != ListKind::float_list; }};

Names names_in(const ExampleFeatures& features) {
  Names names(features.size());
  std::ranges::transform(features, names.begin(), &ExampleFeature::name);
  return names;
}

ExampleFeatures choose(const ExampleFeatures& schema, const Names& names, std::string_view origin,
                       const Form& form) {
  ExampleFeatures chosen;
  for (const std::string& name : names) {
    const auto feature = std::ranges::find(schema, name, &ExampleFeature::name);
    if (feature == schema.end()) {
      throw ConfigError("tfrecord: '{}', of {}, is not in the schema; {}", name, origin,
                        suggest(name, names_in(schema)));
    }
    if (!form.fits(*feature)) {
      throw ConfigError(
          "tfrecord: '{}', of {}, must be {}, but has the dtype {} and the length {}; choose "
          "another feature, or correct the schema",
          name, origin, form.description, name_of(feature->kind), feature->length.value_or(-1));
    }
    chosen.push_back(*feature);
  }
  return chosen;
}

int64_t width_of(const ExampleFeatures& features) {
  int64_t width = 0;
  for (const ExampleFeature& feature : features) width += feature.length.value_or(0);
  return width;
}

void check_labels_are_no_features(const ExampleRoles& roles) {
  for (const ExampleFeature& label : roles.labels) {
    for (const auto* role : {&roles.dense, &roles.binary, &roles.ids}) {
      if (std::ranges::count(*role, label.name, &ExampleFeature::name) == 0) continue;
      throw ConfigError(
          "tfrecord: the label '{}' is a feature too, and would give itself away; remove one",
          label.name);
    }
  }
}

}  // namespace

ExampleRoles roles_of(const TfRecordHparams& hparams, const ExampleFeatures& schema,
                      const FeatureLayout& model) {
  ExampleRoles roles{.dense = choose(schema, hparams.dense, "dense", number_form),
                     .binary = choose(schema, hparams.binary, "binary", number_form),
                     .ids = hparams.ids.empty()
                                ? choose(schema, names_of(model.ids), "the model's tables", id_form)
                                : choose(schema, hparams.ids, "ids", id_form),
                     .labels = choose(schema, hparams.labels, "labels", one_number)};
  // A schema for inference has none of the tasks.
  const Names known = names_in(schema);
  if (roles.labels.empty() && std::ranges::find_first_of(model.tasks, known) != model.tasks.end()) {
    roles.labels = choose(schema, model.tasks, "the model's tasks", one_number);
  }
  check_labels_are_no_features(roles);
  if (hparams.weights) roles.weight = choose(schema, {*hparams.weights}, "weights", one_number)[0];

  const int64_t values = width_of(roles.dense) + width_of(roles.binary) + width_of(roles.ids);
  if (values > max_example_values) {
    throw ConfigError("tfrecord: an example would have {} values, and the limit is {}; use fewer",
                      values, max_example_values);
  }
  return roles;
}

FeatureLayout layout_of(const ExampleRoles& roles) {
  FeatureLayout layout{.dense = width_of(roles.dense),
                       .binary = width_of(roles.binary),
                       .tasks = names_in(roles.labels),
                       .columns = names_in(roles.dense)};
  for (const ExampleFeature& feature : roles.binary) layout.columns.push_back(feature.name);
  for (const ExampleFeature& feature : roles.ids) layout.ids.push_back({.name = feature.name});
  return layout;
}

}  // namespace composer::detail
