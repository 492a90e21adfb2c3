#include <composer/run/detail/pax_translation.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <composer/algorithms/ema.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/callbacks/norm_monitor.h>
#include <composer/callbacks/speed_monitor.h>
#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/dump.h>
#include <composer/models/transformer_tasks.h>
#include <composer/optim/adam.h>
#include <composer/optim/sgd.h>
#include <composer/trainer/detail/learner_list.h>

namespace composer::detail {
namespace {

Time batches(int64_t count) { return {static_cast<double>(count), TimeUnit::batch}; }

template <class Plugin, class Interface>
bool lists(const std::vector<Choice<Interface>>& choices) {
  return std::ranges::count(choices, Plugin::info.name, &Choice<Interface>::name) > 0;
}

Choice<Optimizer> rule_of(const PaxOptimizer& optimizer) {
  const double lr = optimizer.base().learning_rate;
  const double decay = optimizer.base().decoupled_weight_decay.value_or(0);
  if (const auto& adam = optimizer.adam) {
    return AdamW::with({.lr = lr,
                        .betas = {adam->beta1, adam->beta2},
                        .eps = adam->epsilon,
                        .weight_decay = decay + adam->weight_decay});
  }
  const PaxSgd sgd = optimizer.sgd.value_or(PaxSgd{});
  // This one's decay follows the schedule alone, and Pax's the whole rate.
  return DecoupledSGDW::with({.lr = lr,
                              .momentum = sgd.momentum.value_or(0),
                              .weight_decay = decay * lr,
                              .nesterov = sgd.nesterov});
}

/// Pax minimises a metric. The two tasks have no auxiliary loss, so three of theirs are the total.
std::string term_of(const std::string& metric, const Choice<Model>& model) {
  const bool is_task =
      model.name() == TransformerLM::info.name || model.name() == SequenceModel::info.name;
  const bool is_total =
      metric == "total_loss" || (is_task && (metric == "avg_xent" || metric == "log_pplx"));
  return is_total ? "total" : metric;
}

LearnerHparams learner_of(std::string name, std::string loss_name, const PaxOptimizer& optimizer) {
  const PaxOptimizerBase base = optimizer.base();
  return {.name = std::move(name),
          .loss_name = std::move(loss_name),
          .optimizer = rule_of(optimizer),
          .schedulers = base.lr_schedule,
          .clip_gradient_norm_to_value = base.clip_gradient_norm_to_value,
          .clip_gradient_single_norm_to_value = base.clip_gradient_single_norm_to_value,
          .l1_regularizer_weight = base.l1_regularizer_weight.value_or(0),
          .l2_regularizer_weight = base.l2_regularizer_weight.value_or(0),
          .skip_lp_1d_vectors = base.skip_lp_1d_vectors};
}

class Translator {
 public:
  Translator(RunHparams& run, PaxTrain train, const Translation::IsGiven& is_given)
      : run_(run), train_(std::move(train)), is_given_(is_given) {}

  Translation::Result translate() && {
    if (takes("num_train_steps", "max_duration", run_.trainer.max_duration.has_value())) {
      run_.trainer.max_duration = batches(train_.num_train_steps);
    }
    translate_learners();
    translate_saving();
    translate_summaries();
    translate_mapping();
    return {std::move(problems_), std::move(written_as_)};
  }

 private:
  void clash(std::string_view pax_key, std::string_view ours, std::string_view part = "") {
    problems_.push_back({fmt::format("train.{}", pax_key),
                         fmt::format("{}says the same as {}; keep one of them", part, ours)});
  }

  /// Whether Pax's value, which may be its default, is to be used.
  bool takes(std::string_view pax_key, std::string_view ours, bool ours_is_given) {
    if (ours_is_given && is_given_(fmt::format("train.{}", pax_key))) clash(pax_key, ours);
    return !ours_is_given;
  }
  bool takes(std::string_view pax_key, std::string_view ours) {
    return takes(pax_key, ours, is_given_(ours));
  }

  void translate_learners() {
    if (train_.learner.empty()) return;
    const size_t earlier_problems = problems_.size();
    if (!run_.learners.empty()) clash("learner", "learners");
    if (run_.optimizers) clash("learner", "optimizers");
    if (!run_.schedulers.empty()) clash("learner", "schedulers");
    if (problems_.size() > earlier_problems) return;

    written_as_["learners"] = "train.learner";
    for (size_t i = 0; i < train_.learner.size(); ++i) {
      const PaxLearner& pax = train_.learner[i];
      const std::string name = learner_name(pax.name, i);
      LearnerHparams& main = add_learner(name, pax, pax.optimizer);
      main.parameters = pax.parameters;
      main.skip_step_gradient_norm_value = pax.skip_step_gradient_norm_value;
      main.enable_skip_step_on_gradient_anomalies = pax.enable_skip_step_on_gradient_anomalies;
      main.grad_norm_individual_vars = pax.grad_norm_individual_vars;

      const size_t count = std::min(pax.auxiliary_optimizers.size(), pax.auxiliary_regex.size());
      for (size_t j = 0; j < count; ++j) {
        LearnerHparams& auxiliary =
            add_learner(fmt::format("{}_auxiliary_{}", name, j), pax, pax.auxiliary_optimizers[j]);
        auxiliary.parameters = {fmt::format("*{}*", pax.auxiliary_regex[j])};
        auxiliary.auxiliary_to = name;
      }
    }

    const std::string_view clipping = "its optimizer's clipping ";
    const bool is_clipped = std::ranges::any_of(run_.learners, clips<LearnerHparams>);
    if (is_clipped && run_.grad_clip_norm > 0) clash("learner", "grad_clip_norm", clipping);
    if (is_clipped && lists<GradientClipping>(run_.algorithms)) {
      clash("learner", "the gradient_clipping algorithm", clipping);
    }
    if (ema_decay_ == 0) return;
    if (lists<EMA>(run_.algorithms)) return clash("learner", "the ema algorithm", "ema_decay ");
    run_.algorithms.push_back(EMA::with({.smoothing = ema_decay_}));
  }

  LearnerHparams& add_learner(std::string name, const PaxLearner& pax,
                              const PaxOptimizer& optimizer) {
    const double decay = optimizer.base().ema_decay;
    if (decay > 0 && ema_decay_ > 0 && decay != ema_decay_) {
      problems_.push_back(
          {"train.learner", "has two values of ema_decay; the whole model shares one average"});
    }
    ema_decay_ = std::max(ema_decay_, decay);
    return run_.learners.emplace_back(
        learner_of(std::move(name), term_of(pax.loss_name, run_.model), optimizer));
  }

  void translate_saving() {
    if (lists<CheckpointSaver>(run_.callbacks)) {
      for (const char* key :
           {"save_interval_steps", "save_keep_interval_duration", "save_max_to_keep"}) {
        takes(key, "the checkpoint_saver callback", /*ours_is_given=*/true);
      }
      return;
    }
    CheckpointSaverHparams& save = run_.save;
    if (!is_given_("save_in_run_folder")) run_.save_in_run_folder = true;
    if (!is_given_("save_at_start")) save.at_start = true;
    if (takes("save_interval_steps", "save_interval")) {
      save.save_interval = batches(train_.save_interval_steps);
    }
    if (takes("save_keep_interval_duration", "save_keep_interval_duration")) {
      save.keep_interval_duration = train_.save_keep_interval_duration;
    }
    if (takes("save_max_to_keep", "save_num_checkpoints_to_keep")) {
      const int64_t most = train_.save_max_to_keep.value_or(0);
      save.num_checkpoints_to_keep = most > 0 ? most : -1;
    }
  }

  void translate_summaries() {
    TrainerHparams& trainer = run_.trainer;
    if (takes("summary_interval_steps", "log_interval")) {
      trainer.log_interval = batches(train_.summary_interval_steps);
    }
    if (!is_given_("compute_training_metrics")) score_logged_batches();
    if (!lists<SpeedMonitor>(run_.callbacks)) {
      run_.callbacks.push_back(
          SpeedMonitor::with({.window_size = train_.summary_interval_steps, .count_flops = false}));
    }

    if (takes("norm_summary_interval_steps", "the norm_monitor callback",
              lists<NormMonitor>(run_.callbacks)) &&
        train_.norm_summary_interval_steps > 0) {
      run_.callbacks.push_back(NormMonitor::with({batches(train_.norm_summary_interval_steps)}));
    }

    if (takes("eval_interval_steps", "eval_interval")) {
      trainer.eval_interval = batches(train_.eval_interval_steps);
    }
    if (!is_given_("eval_train_batches")) run_.eval_train_batches = 1;
  }

  /// Scoring takes a language model another pass through its output layer.
  void score_logged_batches() {
    TrainerHparams& trainer = run_.trainer;
    trainer.compute_training_metrics = true;
    const Time& logged = trainer.log_interval;
    if (!is_given_("training_metrics_interval") && logged.unit == TimeUnit::batch &&
        logged.value > 0) {
      trainer.training_metrics_interval = logged;
    }
  }

  void translate_mapping() {
    if (!train_.inputs_split_mapping) return;
    auto& parallelism = run_.trainer.parallelism;
    if (!parallelism) parallelism.emplace();
    if (parallelism->inputs_split_mapping) {
      clash("inputs_split_mapping", "parallelism.inputs_split_mapping");
    } else {
      parallelism->inputs_split_mapping = train_.inputs_split_mapping;
      written_as_["parallelism.inputs_split_mapping"] = "train.inputs_split_mapping";
    }
  }

  RunHparams& run_;
  PaxTrain train_;
  const Translation::IsGiven& is_given_;
  double ema_decay_ = 0;
  std::vector<Problem> problems_;
  std::map<std::string, std::string> written_as_;
};

}  // namespace

Translation::Result translate_pax(RunHparams& run, const Translation::IsGiven& is_given) {
  if (!run.trainer.run_name) run.trainer.run_name = run.pax.name;
  const std::optional<PaxTrain> train = std::exchange(run.pax.train, std::nullopt);
  return train ? Translator(run, *train, is_given).translate() : Translation::Result{};
}

RunHparams translated(RunHparams run) {
  run.pax = validated(std::move(run.pax));
  const auto leaves = [](const RunHparams& hparams) {
    return flatten_yaml(dump(hparams), "a run");
  };
  FlatHparams changed;
  if (run.pax.train) {
    const FlatHparams defaults = leaves({.pax = {.train = PaxTrain{}}});
    changed = leaves(run);
    std::erase_if(changed,
                  [&](const auto& leaf) { return std::ranges::count(defaults, leaf) > 0; });
  }
  const auto is_given = [&](std::string_view key) {
    return std::ranges::count(changed, key, &FlatHparams::value_type::first) > 0;
  };

  std::string lines;
  for (const auto& [key, message] : translate_pax(run, is_given).problems) {
    lines += fmt::format("{}{}: {}", lines.empty() ? "" : "\n", key, message);
  }
  if (!lines.empty()) throw ConfigError("{}", lines);
  return validated(std::move(run));
}

}  // namespace composer::detail
