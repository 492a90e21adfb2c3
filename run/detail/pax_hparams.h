// The task parameters of Pax, as it spells them. docs/from-pax.md says what each becomes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/core/scheduler.h>
#include <composer/hparams/choice.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

/// A mixin of each of Pax's optimizers.
struct COMPOSER_API PaxOptimizerBase {
  double learning_rate = 0;
  std::vector<Choice<Scheduler>> lr_schedule;
  double clip_gradient_norm_to_value = 0;
  double clip_gradient_single_norm_to_value = 0;
  std::optional<double> l1_regularizer_weight;
  std::optional<double> l2_regularizer_weight;
  std::optional<double> decoupled_weight_decay;
  bool skip_lp_1d_vectors = false;
  double ema_decay = 0;

  void describe(Schema& s);
};

struct COMPOSER_API PaxAdam {
  PaxOptimizerBase base;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  double epsilon_root = 0;
  std::optional<double> clip_threshold;
  double weight_decay = 0;
  bool sharded_adam = true;

  void describe(Schema& s);
};

struct COMPOSER_API PaxSgd {
  PaxOptimizerBase base;
  std::optional<double> momentum;
  bool nesterov = false;

  void describe(Schema& s);
};

/// Exactly one is set.
struct COMPOSER_API PaxOptimizer {
  std::optional<PaxAdam> adam;
  std::optional<PaxSgd> sgd;

  void describe(Schema& s);
  /// Of the one that is set.
  PaxOptimizerBase base() const { return adam ? adam->base : sgd.value_or(PaxSgd{}).base; }
};

struct COMPOSER_API PaxLearner {
  std::string name;
  std::string loss_name;
  PaxOptimizer optimizer;
  std::vector<std::string> parameters;
  bool grad_norm_individual_vars = false;
  bool vectorize_on_repeat_prefix = true;
  double skip_step_gradient_norm_value = 0;
  bool enable_skip_step_on_gradient_anomalies = true;
  std::vector<PaxOptimizer> auxiliary_optimizers;
  std::vector<std::string> auxiliary_regex;

  void describe(Schema& s);
};

struct COMPOSER_API PaxTrain {
  std::vector<PaxLearner> learner;
  int64_t num_train_steps = 10'000'000;
  int64_t save_interval_steps = 5000;
  std::optional<Time> save_keep_interval_duration = Time{12 * 3600, TimeUnit::second};
  std::optional<int64_t> save_max_to_keep = 10;
  int summary_interval_steps = 100;
  int64_t norm_summary_interval_steps = 500;
  int64_t eval_interval_steps = 100;
  std::optional<FreeMap> inputs_split_mapping;

  void describe(Schema& s);
};

struct COMPOSER_API PaxMetricKeys {
  /// Empty: all of the model's.
  std::vector<std::string> metric_keys;

  void describe(Schema& s);
};

/// How the batches' values of some metrics become an evaluation's.
struct COMPOSER_API PaxAggregation {
  std::optional<PaxMetricKeys> mean;
  std::optional<PaxMetricKeys> max;

  void describe(Schema& s);
};

struct COMPOSER_API PaxCompositeMetrics {
  std::vector<PaxAggregation> metrics_p;

  void describe(Schema& s);
};

struct COMPOSER_API PaxMetrics {
  PaxAggregation aggregation;
  std::optional<PaxCompositeMetrics> composite;

  void describe(Schema& s);
};

/// A mixin of a run.
struct COMPOSER_API PaxHparams {
  std::optional<std::string> name;
  std::optional<PaxMetrics> metrics;
  /// Unset once it has been translated, which `load` does.
  std::optional<PaxTrain> train;

  void describe(Schema& s);
};

}  // namespace composer::detail
