#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <torch/nn/module.h>

#include <composer/core/learner.h>
#include <composer/core/optimizer.h>

namespace composer::detail {

/// Sorts the parameters as the optimizer's Grouping says: first those that no entry of
/// `param_groups` claims, then each entry's. A tied parameter appears once, under its first name,
/// and is matched by all its names. Throws ConfigError for a pattern or entry without effect.
std::vector<ParameterGroup> group_parameters(const torch::nn::Module& network,
                                             const Optimizer& optimizer);

}  // namespace composer::detail
