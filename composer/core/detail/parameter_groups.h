#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <torch/nn/module.h>

#include <composer/core/learner.h>
#include <composer/core/optimizer.h>

namespace composer::detail {

/// A tied parameter has several names.
struct NamedParameter {
  at::Tensor value;
  std::vector<std::string> names;
};

std::vector<NamedParameter> distinct_parameters(const torch::nn::Module& network);

bool matches_any(const std::string& pattern, std::span<const std::string> names);
/// Throws ConfigError for a pattern that fits none of the names, which are those of `owner`.
void check_patterns(const Optimizer::Patterns& patterns, std::span<const std::string> names,
                    std::string_view owner);

/// Sorts the role's parameters as the optimizer's Grouping says: first those that no entry of
/// `param_groups` claims, then each entry's. A tied parameter appears once, under its first name,
/// and is matched by all its names. Throws ConfigError for a pattern or entry without effect.
std::vector<ParameterGroup> group_parameters(const torch::nn::Module& network,
                                             const Optimizer& optimizer, const LearnerRole& role);

}  // namespace composer::detail
