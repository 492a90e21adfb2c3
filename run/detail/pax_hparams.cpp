#include <composer/run/detail/pax_hparams.h>

#include <algorithm>

#include <composer/trainer/detail/learner_list.h>

namespace composer::detail {

void PaxOptimizerBase::describe(Schema& s) {
  s.field("learning_rate", learning_rate, "The rate that lr_schedule multiplies").at_least(0);
  s.field("lr_schedule", lr_schedule, "Learning-rate schedules, whose factors multiply");
  describe_clipping(s, *this);
  s.field("l1_regularizer_weight", l1_regularizer_weight, "As in learners").at_least(0);
  s.field("l2_regularizer_weight", l2_regularizer_weight, "As in learners").at_least(0);
  s.field("decoupled_weight_decay", decoupled_weight_decay,
          "Each step multiplies the weights by 1 - this * the present rate")
      .at_least(0);
  s.field("skip_lp_1d_vectors", skip_lp_1d_vectors, "As in learners");
  s.field("ema_decay", ema_decay, "If above 0, short for the ema algorithm with this smoothing")
      .at_least(0)
      .below(1);
}

void PaxAdam::describe(Schema& s) {
  s.mixin(base);
  s.field("beta1", beta1, "The share of the gradient's running mean that each step keeps")
      .at_least(0)
      .below(1);
  s.field("beta2", beta2, "The same for the mean of its square").at_least(0).below(1);
  s.field("epsilon", epsilon, "Added to the root mean square before dividing by it").at_least(0);
  s.field("epsilon_root", epsilon_root, "Only 0 is supported");
  s.field("clip_threshold", clip_threshold, "Only none or 0 is supported: updates are not clipped");
  s.field("weight_decay", weight_decay, "Adds to decoupled_weight_decay").at_least(0);
  s.field("sharded_adam", sharded_adam, "Which of Pax's two implementations runs")
      .no_effect("there is one Adam, and the key sharding divides its state");
  s.check(epsilon_root == 0, "epsilon_root", "is not supported; remove it, and raise epsilon");
  s.check(clip_threshold.value_or(0) <= 0, "clip_threshold",
          "is not supported, since Adam's updates are never clipped here; remove it");
}

void PaxSgd::describe(Schema& s) {
  s.mixin(base);
  s.field("momentum", momentum, "The share of the velocity that each step keeps").at_least(0);
  s.field("nesterov", nesterov, "Step by gradient + momentum * velocity, not by the velocity");
  s.check(!nesterov || momentum.value_or(0) > 0, "nesterov", "needs a momentum above 0");
}

void PaxOptimizer::describe(Schema& s) {
  s.field("adam", adam, "Pax's Adam");
  s.field("sgd", sgd, "Pax's SGD");
  s.unsupported("adamw", "write adam with a decoupled_weight_decay, or use the key learners");
  for (const char* name : {"adafactor", "adagrad", "lamb", "sharded_adafactor"}) {
    s.unsupported(name, "write adam or sgd, or choose one of our optimizers in the key learners");
  }
  s.unsupported("learning_rate", "put it inside adam or sgd, as in {adam: {learning_rate: 1e-3}}");
  s.check(adam.has_value() != sgd.has_value(), "",
          "takes one of adam and sgd, as in {adam: {learning_rate: 1e-3}}; for other optimizers, "
          "use the key learners");
}

void PaxLearner::describe(Schema& s) {
  describe_learner_name(s, name);
  s.field("loss_name", loss_name, "The term of the loss that it minimises, usually total_loss")
      .required();
  s.field("optimizer", optimizer, "The update rule").required();
  s.field("parameters", parameters, "As in learners. Pax has no such key, but a list needs it");
  describe_skipping(s, *this);
  s.field("vectorize_on_repeat_prefix", vectorize_on_repeat_prefix,
          "Optimise each layer of a stacked variable on its own")
      .no_effect("each layer has parameters of its own");
  s.field("auxiliary_optimizers", auxiliary_optimizers,
          "Other update rules for some parameters, under this learner's clipping and skipping");
  s.field("auxiliary_regex", auxiliary_regex,
          "For each of those, text that the names of its parameters contain");
  s.unsupported("skip_zero_gradients", "Pax does not implement it either; remove it");

  s.check(auxiliary_optimizers.size() == auxiliary_regex.size(), "auxiliary_regex",
          "must have one entry for each of auxiliary_optimizers");
  const auto is_plain = [](const std::string& text) {
    return text.find_first_of(R"(*+?^$|\()[])") == std::string::npos;
  };
  s.check(std::ranges::all_of(auxiliary_regex, is_plain), "auxiliary_regex",
          "takes plain text that a name contains, as in Pax; write it like bias, not .*bias");
  s.check(std::ranges::none_of(auxiliary_optimizers,
                               [](const PaxOptimizer& it) { return clips(it.base()); }),
          "auxiliary_optimizers", "share the main optimizer's clipping; set it only there");
}

void PaxTrain::describe(Schema& s) {
  s.field("learner", learner, "One or several; short for learners").keyed_by("name");
  s.field("num_train_steps", num_train_steps, "Short for max_duration, in batches").at_least(1);
  s.field("save_interval_steps", save_interval_steps, "Short for save_interval, in batches")
      .at_least(1);
  s.field("save_keep_interval_duration", save_keep_interval_duration,
          "Keep a checkpoint for good this often; none for never")
      .bare_unit(TimeUnit::second)
      .at_least(0);
  s.field("save_max_to_keep", save_max_to_keep,
          "How many of the newest checkpoints to keep; none or 0 for all")
      .at_least(0);
  s.field("summary_interval_steps", summary_interval_steps,
          "Log the loss, the metrics and the speed after this many steps")
      .at_least(1);
  s.field("norm_summary_interval_steps", norm_summary_interval_steps,
          "Short for norm_monitor's interval, in batches; 0 for never")
      .at_least(0);
  s.field("eval_interval_steps", eval_interval_steps,
          "Evaluate each set and one training batch after this many steps; 0 for never")
      .at_least(0);
  s.field("inputs_split_mapping", inputs_split_mapping,
          "Short for parallelism.inputs_split_mapping");
  s.check(!save_keep_interval_duration || save_keep_interval_duration->unit == TimeUnit::second,
          "save_keep_interval_duration", "must be wall-clock time, such as 12h, 90m or 1h30m");
}

void PaxMetricKeys::describe(Schema& s) {
  s.field("metric_keys", metric_keys, "Which of the model's metrics. Empty: all");
}

void PaxAggregation::describe(Schema& s) {
  s.field("mean", mean, "These metrics are computed over the whole set");
  s.field("max", max, "These are computed for each batch, and the largest is logged as max_<name>");
  s.unsupported("histogram", "a metric here is one number, and no model gives a histogram");
}

void PaxCompositeMetrics::describe(Schema& s) {
  s.field("metrics_p", metrics_p, "The aggregations to combine").required();
  s.check(std::ranges::all_of(metrics_p, [](const auto& it) { return it.mean || it.max; }),
          "metrics_p", "has an empty entry; write it like mean: {} or max: {metric_keys: [...]}");
}

void PaxMetrics::describe(Schema& s) {
  s.mixin(aggregation);
  s.field("composite", composite, "Several aggregations");
  s.check("", [this] {
    if (aggregation.mean || aggregation.max || composite) return;
    throw ConfigError("is empty; write it like mean: {{}} or max: {{metric_keys: [...]}}");
  });
}

void PaxHparams::describe(Schema& s) {
  s.field("name", name, "Pax's name of the task. It is the run's too, unless run_name is set");
  s.check(!name || is_identifier(*name), "name",
          "must be an identifier: a-z, A-Z, 0-9 and _, with no digit first");
  s.field("metrics", metrics, "Pax's choice of how evaluation aggregates the model's metrics");
  s.field("train", train,
          "Pax's settings of training. They become other keys when the file loads, bring Pax's "
          "defaults, and turn saving on");
}

}  // namespace composer::detail
