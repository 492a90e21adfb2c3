// A table's learning rate by step, with the-algorithm-ml's keys. Steps are batches, from 0.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <composer/base/export.h>
#include <composer/hparams/schema.h>

namespace composer {

/// Rises linearly from 0, then stays.
struct COMPOSER_API RampToConstant {
  double learning_rate = 0;
  int64_t num_ramp_steps = 0;

  void describe(Schema& s);
  double at(int64_t step) const;
};

/// After its ramp, falls along half a cosine to the final rate, and stays there.
struct COMPOSER_API RampToCosine {
  RampToConstant ramp;
  double final_learning_rate = 0;
  int64_t final_num_steps = 0;

  void describe(Schema& s);
  double at(int64_t step) const;
};

struct COMPOSER_API PiecewiseConstant {
  std::vector<int64_t> learning_rate_boundaries;
  std::vector<double> learning_rate_values;

  void describe(Schema& s);
  double at(int64_t step) const;
};

/// Exactly one member is set.
struct COMPOSER_API LearningRate {
  std::optional<double> constant;
  std::optional<RampToConstant> linear_ramp_to_constant;
  std::optional<RampToCosine> linear_ramp_to_cosine;
  std::optional<PiecewiseConstant> piecewise_constant;

  void describe(Schema& s);
  double at(int64_t step) const;
};

}  // namespace composer
