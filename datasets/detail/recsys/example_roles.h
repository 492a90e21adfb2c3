// Joins a `tfrecord` dataset's keys to its schema.
#pragma once

#include <vector>

#include <composer/core/feature_layout.h>
#include <composer/datasets/detail/recsys/example_parser.h>
#include <composer/datasets/tfrecord.h>

namespace composer::detail {

/// Where the keys name no ids or labels, they are the model's tables and tasks. Throws ConfigError
/// for a feature that the schema lacks, or that cannot have its role.
ExampleRoles roles_of(const TfRecordHparams& hparams, const std::vector<ExampleFeature>& schema,
                      const FeatureLayout& model);

FeatureLayout layout_of(const ExampleRoles& roles);

}  // namespace composer::detail
