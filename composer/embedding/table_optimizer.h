// A table's optimizer, with the-algorithm-ml's keys and defaults.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <composer/base/export.h>
#include <composer/embedding/learning_rate.h>
#include <composer/embedding/row_optimizer.h>
#include <composer/hparams/schema.h>

namespace composer {

struct COMPOSER_API TableSgd {
  std::optional<double> lr;
  double momentum = 0;

  void describe(Schema& s);
};

struct COMPOSER_API TableAdagrad {
  std::optional<double> lr;
  double eps = 0;

  void describe(Schema& s);
};

struct COMPOSER_API TableAdam {
  std::optional<double> lr;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-7;

  void describe(Schema& s);
};

/// Exactly one rule is set.
struct COMPOSER_API TableOptimizer {
  std::optional<TableSgd> sgd;
  std::optional<TableAdagrad> adagrad;
  std::optional<TableAdagrad> rowwise_adagrad;
  std::optional<TableAdam> adam;
  std::optional<TableAdam> partial_rowwise_adam;
  /// In place of the rule's `lr`.
  std::optional<LearningRate> learning_rate;

  void describe(Schema& s);
  /// The one that is set, without its rate.
  RowOptimizer rule() const;
  /// For the batch of that number, from 0.
  double lr(int64_t step) const;
};

}  // namespace composer
