#include <composer/run/assemble.h>

#include <algorithm>
#include <new>
#include <utility>

#include <fmt/ranges.h>
#include <torch/utils.h>

#include <composer/algorithms/gradient_clipping.h>
#include <composer/callbacks/checkpoint_saver.h>
#include <composer/distributed/detail/rank_gpu.h>
#include <composer/hparams/detail/later_keys.h>
#include <composer/hparams/dump.h>
#include <composer/models/hugging_face.h>
#include <composer/optim/sgd.h>
#include <composer/run/detail/evaluation_data.h>
#include <composer/run/detail/pax_evaluation.h>
#include <composer/run/detail/pax_translation.h>
#include <composer/run/detail/sample_device.h>
#include <composer/run/detail/text_data.h>
#include <composer/run/detail/uses_gpu.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/starting_point.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer {
namespace {

template <class Interface>
auto build_all(const std::vector<Choice<Interface>>& choices,
               const typename Interface::Context& context = {}) {
  std::vector<std::shared_ptr<Interface>> plugins;
  plugins.reserve(choices.size());
  for (const auto& choice : choices) plugins.push_back(choice.build(context));
  return plugins;
}

void expand_shorthands(RunHparams& run) {
  if (!run.optimizers && run.learners.empty()) run.optimizers = DecoupledSGDW::with({.lr = 0.1});
  if (run.val_dataset)
    run.evaluators.push_back({.eval_dataset = std::exchange(run.val_dataset, {})});
  if (run.grad_clip_norm > 0) {
    run.algorithms.push_back(GradientClipping::with({ClippingType::norm, run.grad_clip_norm}));
  }
  if (run.saves()) run.callbacks.push_back(CheckpointSaver::with(run.save));
  if (run.profiler) run.callbacks.push_back(Profiler::with(*run.profiler));
  if (std::ranges::count(run.loggers, ProgressBar::info.name, &Choice<Logger>::name) == 0) {
    run.loggers.push_back(ProgressBar::with(run.console));
  }
}

/// Images may differ in size, so only their channels are compared.
bool inputs_agree(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  return a.empty() || b.empty() || a == b || (a.size() == b.size() && a.size() > 1 && a[0] == b[0]);
}

// Otherwise this would show only at the first evaluation, perhaps hours in.
void check_matches_training(const Evaluator& evaluator, const DataShape& training) {
  const DataShape own = evaluator.data->shape();
  const std::string& label = evaluator.hparams.label;
  detail::check_same_tokenizer(own, label, training);
  if (!inputs_agree(own.input, training.input)) {
    throw ConfigError(
        "the inputs of the evaluation set '{}' have shape {}, and those of train_dataset {}; make "
        "them agree",
        label, own.input, training.input);
  }
  if (own.num_classes && training.num_classes && *own.num_classes > *training.num_classes) {
    throw ConfigError(
        "the evaluation set '{}' has {} classes, and train_dataset only {}; make them agree", label,
        *own.num_classes, *training.num_classes);
  }
}

void notice_summary(const TrainerOptions& options) {
  const std::string summary = options.train_data ? options.train_data->summary() : "";
  if (summary.empty()) return;
  for (const auto& logger : options.loggers) logger->notice("train_dataset is for " + summary);
}

void notice_round_trips(const RunHparams& run, const TrainerOptions& options) {
  if (!run.train_dataset || !detail::lies_on_gpu(run.train_dataset)) return;
  for (const auto& algorithm : options.algorithms) {
    if (!algorithm->sample_transform(options.train_data->shape())) continue;
    for (const auto& logger : options.loggers) {
      logger->notice(fmt::format(
          "{} changes each sample on the CPU, so every batch leaves the GPU and comes back; it is "
          "faster to keep train_dataset on the CPU",
          algorithm->name()));
    }
  }
}

/// Says which data it was, if memory runs out.
std::shared_ptr<Dataset> open_dataset(const Choice<Dataset>& data, const DatasetContext& context) {
  const auto too_large = [&](std::string_view reason) {
    return OutOfMemoryError(
        "{} does not fit in memory ({}); use fewer samples or features, or allow more memory",
        context.split == "train" ? "train_dataset"
                                 : fmt::format("the evaluation set '{}'", context.split),
        reason);
  };
  try {
    return detail::translate_torch_errors([&] { return data.build(context); });
  } catch (const OutOfMemoryError& error) {
    throw too_large(error.what());
  } catch (const std::bad_alloc&) {
    throw too_large("the system has refused more");
  }
}

void open_data(const RunHparams& run, TrainerOptions& options) {
  const auto seed = static_cast<uint64_t>(*run.trainer.seed);
  Conventions trained =
      detail::trained_conventions(*options.starting_point, static_cast<bool>(run.train_dataset));
  if (run.train_dataset) {
    options.train_data = open_dataset(run.train_dataset, {.seed = seed, .trained = trained});
    trained = options.train_data->conventions();
  }
  notice_summary(options);
  notice_round_trips(run, options);
  for (const auto& [hparams, dataset] : run.evaluators) {
    options.evaluators.push_back(
        {open_dataset(dataset, {.seed = seed, .split = hparams.label, .trained = trained}),
         hparams});
    if (options.train_data)
      check_matches_training(options.evaluators.back(), options.train_data->shape());
  }
  if (!options.train_data || run.eval_train_batches == 0) return;
  // Reading a stream moves it on, so evaluation gets one of its own.
  options.evaluators.push_back(detail::training_evaluator(
      options.train_data->size()
          ? options.train_data
          : open_dataset(run.train_dataset, {.seed = seed, .trained = trained}),
      run.eval_train_batches));
}

std::shared_ptr<Model> build_model(const RunHparams& run, const TrainerOptions& options) {
  const bool evaluates_only = !options.train_data && !options.evaluators.empty();
  const auto& data = evaluates_only ? options.evaluators.front().data : options.train_data;
  const DataShape shape = data ? data->shape() : DataShape();
  torch::manual_seed(RandomKey(*run.trainer.seed).with("initial weights").bits());
  return run.model.build(shape);
}

void notice_pretrained(const TrainerOptions& options) {
  // A checkpoint may have the very weights that the named model lacks.
  if (options.starting_point->checkpoint) return;
  for (const std::string& note : detail::pretrained_notes(*options.model)) {
    for (const auto& logger : options.loggers) logger->notice(note);
  }
}

/// Embedding tables are no parameters, and bring their own optimizers and schedules.
void notice_idle_optimizer(const RunHparams& written, const TrainerOptions& options) {
  if (!options.train_data || !options.model->network().parameters().empty()) return;
  if (!written.optimizers && written.schedulers.empty() && written.learners.empty()) return;
  for (const auto& logger : options.loggers) {
    logger->notice(
        "optimizers, schedulers and learners have no effect, since the model has no dense "
        "parameters; each embedding table follows its own optimizer");
  }
}

void notice_idle_gpu_keys(const ProcessHparams& process, const TrainerOptions& options) {
  if (!options.device->is_cpu()) return;
  for (const auto& [key, is_set] :
       {std::pair{"gpu_memory_limit", process.gpu_memory_limit.has_value()},
        {"allow_tf32", process.allow_tf32.value_or(false)},
        {"cuda_kernels", process.cuda_kernels.value_or(false)}}) {
    if (!is_set) continue;
    for (const auto& logger : options.loggers) {
      logger->notice(fmt::format("{} has no effect, since the run is on the CPU", key));
    }
  }
}

/// A key that is newer than the checkpoint has changed only if it is not at its default.
void add_later_keys(detail::StartingPoint& from, const RunHparams& run) {
  if (from.start == Start::fresh || !from.checkpoint || !from.checkpoint->info) return;
  std::string& saved = from.checkpoint->info->hparams;
  saved = detail::with_later_keys(saved, "the checkpoint's hparams", detail::slot_of(run));
}

ProcessHparams process_hparams_of(const RunHparams& run) {
  ProcessHparams process = run.process;
  process.reuse_memory = process.reuse_memory && run.trainer.fast_paths;
  if (!detail::uses_gpu(run)) process.gpu_memory_limit.reset();
  return process;
}

}  // namespace

TrainerOptions assemble(RunHparams hparams, std::shared_ptr<ProcessGroup> process_group) {
  RunHparams written = detail::translated(std::move(hparams));
  if (const auto deepspeed = std::exchange(written.deepspeed_config, std::nullopt)) {
    written.trainer.sharding = {.stage = deepspeed->zero_optimization.stage};
  }
  // First, since which collectives follow depends on it.
  if (process_group) detail::check_same_config(*process_group, dump(written));
  const std::optional<std::string> given_name = written.trainer.run_name;
  detail::settle_name(written.trainer, process_group.get());
  if (const auto store = std::exchange(written.load_object_store, std::nullopt)) {
    written.trainer.load.load_path = store->url_of(*written.trainer.load.load_path);
  }
  RunHparams run = written;
  expand_shorthands(run);
  detail::follow_training_data(run);

  if (process_group && process_group->rank() != 0) run.loggers.clear();
  // Before any data is opened, since a pool goes to the current GPU.
  if (process_group && detail::uses_gpu(run)) detail::take_gpu(process_group->placement());
  // The parts that fail fast come first.
  TrainerOptions options{.optimizer = run.optimizers,
                         .schedulers = build_all(run.schedulers),
                         .learners = run.learners,
                         .algorithms = build_all(run.algorithms),
                         .callbacks = build_all(run.callbacks, {run.folder()}),
                         .loggers = build_all(run.loggers, {run.folder()}),
                         .device = run.device ? run.device.build()->torch_device : default_device(),
                         .process_group = std::move(process_group),
                         .hparams = run.trainer};
  detail::translate_torch_errors([&] {
    // The data and the model need the seed, which may be a checkpoint's.
    options.hparams.run_name = given_name;
    detail::settle_start(options);
    options.hparams.run_name = run.trainer.run_name;
    written.trainer = run.trainer = options.hparams;
    options.config = dump(written);
    add_later_keys(*options.starting_point, written);
    detail::report_tokenizing(run, options.loggers);
    open_data(run, options);
    options.model = build_model(run, options);
    notice_pretrained(options);
    notice_idle_optimizer(written, options);
    notice_idle_gpu_keys(run.process, options);
    if (run.pax.metrics) detail::aggregate_metrics(*run.pax.metrics, options);
  });
  return options;
}

void configure_process_for(const RunHparams& hparams, const Placement& placement) {
  configure_process(process_hparams_of(hparams), placement);
}

void configure_process_for(const RunHparams& hparams, ProcessGroup& group) {
  if (detail::uses_gpu(hparams)) detail::take_gpu(group.placement());
  configure_process(process_hparams_of(hparams), group);
}

}  // namespace composer
