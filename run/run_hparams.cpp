#include <composer/run/run_hparams.h>

#include <algorithm>

#include <composer/base/detail/store.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/run/detail/dataset_fit.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/trainer/detail/learner_list.h>

namespace composer {
namespace {

void describe_parts(Schema& s, RunHparams& h) {
  s.field("plugins", h.plugins, "Shared libraries with further plugins. Loading one runs its code");
  s.field("model", h.model, "The network and its loss").required();
  s.field("train_dataset", h.train_dataset, "The data to train on");
  s.field("val_dataset", h.val_dataset, "The data to evaluate on, under the label eval");
  s.field("evaluators", h.evaluators, "Several sets to evaluate on, in place of val_dataset")
      .keyed_by("label");
  s.field("eval_train_batches", h.eval_train_batches,
          "Also evaluate on this many batches of train_dataset, under the label eval_train")
      .at_least(0);
  s.field("optimizers", h.optimizers, "The update rule. Unset: decoupled_sgdw with lr 0.1");
  s.field("schedulers", h.schedulers, "Learning-rate schedules, whose factors multiply");
  detail::describe_learners(s, h.learners);
  s.field("algorithms", h.algorithms, "Methods that change how the model is trained");
  s.field("grad_clip_norm", h.grad_clip_norm,
          "If above 0, short for gradient_clipping by norm with this threshold");
  s.field("callbacks", h.callbacks, "Observers of the run");
  s.field("profiler", h.profiler, "Short for the profiler callback, with these keys");
  s.field("loggers", h.loggers, "Where logged values go");
  s.field("device", h.device, "Where to compute. Unset: a GPU if there is one");
}

void describe_pax(Schema& s, RunHparams& h) {
  static detail::Translation translation{
      .foreign = [](void* run) { return detail::slot_of(static_cast<RunHparams*>(run)->pax); },
      .apply =
          [](void* run, const detail::Translation::IsGiven& is_given) {
            return detail::translate_pax(*static_cast<RunHparams*>(run), is_given);
          }};
  s.mixin(h.pax);
  s.mixin(translation);
  const auto chooses = [](const EvaluatorEntry& it) { return it.hparams.metric_names.has_value(); };
  s.check(!h.pax.metrics || std::ranges::none_of(h.evaluators, chooses), "metrics",
          "says the same as an evaluator's metric_names; keep one of them");
}

void describe_missing_features(Schema& s) {
  s.unsupported("load_logger_destination", "loggers hold no checkpoints; give load_path as a URL");
}

bool stays_inside_its_folder(const std::filesystem::path& name) {
  return !name.empty() && name.is_relative() && std::ranges::count(name, "..") == 0;
}

void check_schedule_units(const RunHparams& h, const std::vector<Choice<Scheduler>>& schedulers) {
  // Whether units convert does not depend on how long an epoch really is.
  const Timeline timeline = h.trainer.timeline(/*batches_per_epoch=*/1000);
  for (const auto& scheduler : schedulers) scheduler.build()->multiplier({}, timeline);
}

void check_saving(Schema& s, const RunHparams& h) {
  const auto savers = h.savers();
  s.check(!h.trainer.load.autoresume ||
              std::ranges::any_of(savers, &CheckpointSaverHparams::saves_everything),
          "autoresume",
          savers.empty()
              ? "needs checkpoints; set save_folder or save_in_run_folder"
              : "needs whole checkpoints; remove save_weights_only and save_ignore_keys");
  for (const CheckpointSaverHparams& saver : savers) {
    const std::string label = saver.best_label();
    const auto has_label = [&](const EvaluatorEntry& entry) {
      return entry.hparams.label == label;
    };
    s.check(!saver.best_metric || (h.val_dataset && label == "eval") ||
                (h.eval_train_batches > 0 && label == "eval_train") ||
                std::ranges::any_of(h.evaluators, has_label),
            "save_best_metric",
            fmt::format("no evaluator is labelled '{}'; add one, or write LABEL/METRIC", label));
  }
}

void check_rules(Schema& s, const RunHparams& h) {
  const TrainerHparams& trainer = h.trainer;
  const bool evaluates = h.val_dataset || !h.evaluators.empty();
  s.check(h.train_dataset || evaluates || !h.needs_data, "train_dataset",
          "the run has no data; set train_dataset, val_dataset or evaluators");
  s.check(!h.val_dataset || h.evaluators.empty(), "evaluators",
          "cannot go with val_dataset; make that one an evaluator too");
  s.check(!h.train_dataset || trainer.max_duration, "max_duration",
          "is needed for training; set it, for example to 10ep");
  s.check(!h.train_dataset || trainer.train_batch_size, "train_batch_size",
          "is needed for training; set it, for example to 128");
  s.check(h.train_dataset || !evaluates || trainer.eval_batch_size || trainer.train_batch_size,
          "eval_batch_size", "is needed for evaluation; set it, for example to 128");
  s.check(!h.tuning.enable || !trainer.parallelism, "tuning.enable",
          "cannot go with parallelism or inputs_split_mapping; compare meshes with composer bench");
  s.check(h.learners.empty() || !h.optimizers, "optimizers",
          "cannot go with learners; make it a learner's optimizer");
  s.check(h.learners.empty() || h.schedulers.empty(), "schedulers",
          "cannot go with learners; give each learner its own");
  s.check(trainer.scale_schedule_ratio == 1 || !h.schedulers.empty() ||
              detail::has_schedulers(h.learners),
          "scale_schedule_ratio", "needs a scheduler; add one, or change max_duration");
  s.check(h.grad_clip_norm <= 0 ||
              std::ranges::count(h.algorithms, "gradient_clipping", &Choice<Algorithm>::name) == 0,
          "grad_clip_norm", "says the same as the gradient_clipping algorithm; keep one of them");
  s.check(!h.deepspeed_config || !trainer.sharding, "deepspeed_config",
          "says the same as sharding; keep one of them");
  s.check(!h.profiler ||
              std::ranges::count(h.callbacks, Profiler::info.name, &Choice<Callback>::name) == 0,
          "profiler", "says the same as the profiler callback; keep one of them");
  s.check(h.console == ProgressBarHparams{} ||
              std::ranges::count(h.loggers, ProgressBar::info.name, &Choice<Logger>::name) == 0,
          "loggers",
          "lists progress_bar, which the top-level progress_bar and console keys do not reach; set "
          "them on that logger");
  s.check(!trainer.run_name || stays_inside_its_folder(*trainer.run_name), "run_name",
          "must name a folder inside output_dir; use output_dir to go elsewhere");
  s.check(
      !h.load_object_store || (trainer.load.load_path && !detail::is_url(*trainer.load.load_path)),
      "load_object_store",
      "needs load_path, as an object's name and not a URL; set it, or remove this key");
  s.check("algorithms", [&h] {
    std::vector<std::shared_ptr<Algorithm>> algorithms(h.algorithms.size());
    std::ranges::transform(h.algorithms, algorithms.begin(),
                           [](const auto& choice) { return choice.build(); });
    detail::check_compatible(algorithms);
  });
  if (!trainer.max_duration) return;
  s.check("schedulers", [&h] { check_schedule_units(h, h.schedulers); });
  for (const LearnerHparams& learner : h.learners) {
    s.check("learners", [&] { check_schedule_units(h, learner.schedulers); });
  }
}

}  // namespace

void EvaluatorEntry::describe(Schema& s) {
  s.mixin(hparams);
  s.field("eval_dataset", eval_dataset, "The data to evaluate on").required();
}

void detail::InertHparams::describe(Schema& s) {
  s.field("python_log_level", python_log_level, "The level of Python's own logging")
      .no_effect("there is no Python here");
  s.field("ddp_sync_strategy", ddp_sync_strategy, "When ranks exchange gradients")
      .no_effect("gradients are summed once a batch");
}

void RunHparams::describe(Schema& s) {
  describe_parts(s, *this);
  s.mixin(trainer);
  s.field("deepspeed_config", deepspeed_config, "Short for sharding, with its ZeRO stage");
  s.field("load_object_store", load_object_store, "Where load_path is; an s3:// URL says the same");
  save.describe_as(s, "save_");
  s.field("save_in_run_folder", save_in_run_folder,
          "While save_folder is unset, save to checkpoints in the run's folder");
  s.mixin(process);
  s.field("dist_timeout", dist_timeout, "Seconds to wait for other ranks").above(0.0).at_most(1e7);
  s.field("output_dir", output_dir, "The folder that holds each run's folder");
  console.describe_as(s, "console_stream");
  s.field("nproc", nproc, "Ranks that the command line starts on this machine, unless -n is given")
      .at_least(1)
      .at_most(detail::most_ranks_per_machine);
  s.field("tuning", tuning, "How to search for the fastest strategy that fits in memory");
  s.mixin(inert);
  describe_pax(s, *this);
  describe_missing_features(s);
  check_rules(s, *this);
  check_saving(s, *this);
  detail::check_datasets_fit_model(s, *this);
}

std::vector<CheckpointSaverHparams> RunHparams::savers() const {
  std::vector<CheckpointSaverHparams> found;
  for (const auto& callback : callbacks) {
    if (const auto* saver = callback.find<CheckpointSaverHparams>()) found.push_back(*saver);
  }
  if (saves()) found.push_back(save);
  return found;
}

void RunHparams::drop_savers() {
  save = {};
  save_in_run_folder = false;
  std::erase_if(callbacks, [](const Choice<Callback>& callback) {
    return callback.find<CheckpointSaverHparams>() != nullptr;
  });
  trainer.load.autoresume = false;
}

}  // namespace composer
