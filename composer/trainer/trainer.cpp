#include <composer/trainer/trainer.h>

#include <algorithm>
#include <exception>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/conventions.h>
#include <composer/checkpoint/detail/pretrained_tables.h>
#include <composer/checkpoint/detail/table_state.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/data/detail/loader.h>
#include <composer/distributed/detail/rank_gpu.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/hparams/dump.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/nn/layer.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/device_error_watch.h>
#include <composer/trainer/detail/fit_loop.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/gathered_outputs.h>
#include <composer/trainer/detail/input_mapping.h>
#include <composer/trainer/detail/learner_list.h>
#include <composer/trainer/detail/mesh.h>
#include <composer/trainer/detail/rank_count.h>
#include <composer/trainer/detail/recomputation.h>
#include <composer/trainer/detail/resume.h>
#include <composer/trainer/detail/saved_state.h>
#include <composer/trainer/detail/table_learner.h>
#include <composer/trainer/detail/table_norms.h>
#include <composer/trainer/detail/torch_errors.h>
#include <composer/trainer/detail/transformed_data.h>

namespace composer {
namespace {

using detail::translate_torch_errors;

bool has_tables(const Model& model) { return !embedding_collections(model.network()).empty(); }

void check_needs_no_optimizer(const TrainerOptions& options) {
  if (!options.model->network().parameters().empty() || !has_tables(*options.model)) {
    throw ConfigError("training needs an optimizer, or learners");
  }
  if (options.schedulers.empty()) return;
  throw ConfigError(
      "schedulers do not reach embedding tables, and the model has nothing else; give each table's "
      "optimizer a learning_rate");
}

void check_options(const TrainerOptions& options) {
  if (!options.model) throw ConfigError("the Trainer needs a model");
  const auto has_null = [](const auto& plugins) {
    return std::ranges::count(plugins, nullptr) > 0;
  };
  if (has_null(options.schedulers) || has_null(options.algorithms) || has_null(options.callbacks) ||
      has_null(options.loggers)) {
    throw ConfigError("one of the Trainer's plugins is a null pointer");
  }
  if (options.device && options.device->type() == detail::gpu_type()) require_gpu();
  if (!options.train_data) return;

  const TrainerHparams& hparams = options.hparams;
  if (!hparams.max_duration) throw ConfigError("training needs max_duration, such as 10ep");
  if (!hparams.train_batch_size) throw ConfigError("training needs train_batch_size");
  if (options.process_group) detail::check_rank_count(hparams, options.process_group->size());
  if (options.learners.empty() && !options.optimizer) check_needs_no_optimizer(options);
  if (!options.learners.empty() && (options.optimizer || !options.schedulers.empty())) {
    throw ConfigError("learners cannot go with optimizer or schedulers; move those into a learner");
  }
  if (hparams.scale_schedule_ratio != 1 && options.schedulers.empty() &&
      !detail::has_schedulers(options.learners)) {
    throw ConfigError("scale_schedule_ratio needs a scheduler; add one, or change max_duration");
  }
}

void check_data(const Conventions& trained, std::string_view checkpoint,
                const TrainerOptions& options) {
  const auto check = [&](const std::shared_ptr<Dataset>& data, detail::DataUse use) {
    if (data) detail::check_conventions(trained, checkpoint, *data, use);
  };
  check(options.train_data, detail::DataUse::training);
  // Evaluation sets are held to the training set, if there is one.
  if (options.train_data) return;
  check(options.val_data, detail::DataUse::evaluation);
  for (const Evaluator& evaluator : options.evaluators)
    check(evaluator.data, detail::DataUse::evaluation);
}

/// With its index, since tensors name their device in full and are compared with it.
at::Device device_of(const TrainerOptions& options) {
  if (options.device && *options.device != detail::gpu_type()) return *options.device;
  detail::take_gpu(options.process_group->placement());
  return default_device();
}

Precision precision_on(at::Device device, std::optional<Precision> wanted) {
  const Precision precision = wanted.value_or(device.is_cpu() ? Precision::fp32 : Precision::amp);
  if (precision != Precision::amp) return precision;
  return device.is_cpu() ? Precision::amp_bf16 : Precision::amp_fp16;
}

}  // namespace

struct Trainer::Parts {
  TrainerHparams hparams;
  State state;
  detail::DeviceErrors device_errors;
  /// The checkpoint's, unless the run fine-tunes it.
  Conventions loaded_conventions;
  std::optional<detail::Loader> loader;
  std::unique_ptr<detail::GradientSync> sync;
  std::optional<detail::TableLearner> tables;
  std::optional<detail::Engine> engine;
  std::optional<detail::Evaluation> evaluation;
  std::optional<detail::TrainStep> train_step;
  std::optional<detail::FitLoop> loop;

  explicit Parts(TrainerOptions options) {
    options.hparams = validated(options.hparams);
    options.learners = detail::settled(std::move(options.learners));
    check_options(options);
    if (!options.process_group) options.process_group = std::make_shared<detail::SingleProcess>();
    if (options.process_group->rank() != 0) options.loggers.clear();
    detail::check_same_run(*options.process_group, options);
    detail::settle_start(options);
    hparams = options.hparams;
    // Taken, so that the memory goes even if the caller keeps the options.
    const detail::StartingPoint start = std::exchange(*options.starting_point, {});

    loaded_conventions = detail::trained_conventions(start, options.train_data != nullptr);
    if (!loaded_conventions.empty())
      check_data(loaded_conventions, start.checkpoint->location, options);
    fill_state(options, start);
    if (!state.device.is_cpu()) {
      options.callbacks.insert(options.callbacks.begin(),
                               std::make_shared<detail::DeviceErrorWatch>(device_errors));
    }
    if (loader && hparams.recompute && hparams.recompute->enable) {
      options.callbacks.push_back(std::make_shared<detail::Recomputation>(*hparams.recompute));
    }
    const bool had_tables = has_tables(*state.model);
    if (loader && had_tables) {
      options.callbacks.push_back(std::make_shared<detail::TableNorms>(hparams.log_interval));
    }
    if (hparams.parallelism) {
      options.callbacks.push_back(std::make_shared<detail::MappingCheck>(*hparams.parallelism));
    }
    engine.emplace(state, std::move(options.algorithms), std::move(options.callbacks));
    const detail::Renames renames = prepare_model();
    detail::PretrainedTables pretrained(state.model->network());
    // Before the tables take their memory; but what a checkpoint supplies needs no source.
    if (!start.checkpoint) detail::on_every_rank(*state.process_group, [&] { pretrained.check(); });
    sync = detail::make_gradient_sync(state, hparams);
    if (loader && !had_tables) detail::check_no_tables_to_log(state.model->network());
    tables.emplace(state, *sync);
    if (options.val_data) options.evaluators.insert(options.evaluators.begin(), {options.val_data});
    evaluation.emplace(state, *engine, hparams, options.evaluators);
    if (loader) {
      const Optimizer::Context context{.fast_paths = hparams.fast_paths};
      state.learners = detail::make_learners(options.learners, context);
      if (options.optimizer) {
        state.learners.emplace_back(options.optimizer.build(context),
                                    std::move(options.schedulers));
      }
      train_step.emplace(state, *engine, hparams, *sync, *tables, std::move(options.learners));
      loop.emplace(state, *engine, hparams, *loader, *train_step, *evaluation);
    }
    load(start.checkpoint, renames, pretrained);
  }

  void fill_state(const TrainerOptions& options, const detail::StartingPoint& start) {
    state.run_name = *hparams.run_name;
    state.start = start.start;
    state.run_id = start.run_id;
    state.config = options.config.empty() ? dump(hparams) : options.config;
    state.seed = *hparams.seed;
    state.device = device_of(options);
    state.precision = precision_on(state.device, hparams.precision);
    state.fast_paths = hparams.fast_paths;
    state.process_group = options.process_group;
    state.model = options.model;
    state.train_data = options.train_data;
    state.loggers = options.loggers;
    if (const auto obstacle = detail::join_gpus(*state.process_group, state.device)) {
      state.notice(fmt::format(
          "the GPUs' tensors travel through the CPU, which is slow, because {}", *obstacle));
    }
    detail::form_data_axis(state, hparams);
    if (options.train_data) {
      detail::introduce(*state.model, *options.train_data);
      loader.emplace(detail::transformed(options.train_data, options.algorithms),
                     detail::LoaderOptions{.batch_size = *hparams.train_batch_size,
                                           .subset_num_batches = hparams.train_subset_num_batches,
                                           .key = RandomKey(state.seed).with("train data"),
                                           .device = state.device,
                                           .rank = state.data_group().rank(),
                                           .ranks = state.data_group().size(),
                                           .hparams = hparams.dataloader});
      state.dataloader_label = hparams.train_dataloader_label;
      state.dataloader_length = loader->batches_per_epoch();
    }
    state.timeline = hparams.timeline(state.dataloader_length);
  }

  detail::Renames prepare_model() {
    nn::set_fast_paths(state.model->network(), hparams.fast_paths);
    state.model->network().to(state.device);
    detail::seed_default_generator(at::kCPU, RandomKey(state.seed).with("surgery"));
    const NamedTensors before = state.model->tensors();
    engine->fire(Event::init);
    // Again, for the layers that surgery has added.
    nn::set_fast_paths(state.model->network(), hparams.fast_paths);
    state.model->network().to(state.device);
    return detail::find_renames(before, state.model->tensors());
  }

  void load(const std::optional<detail::Checkpoint>& checkpoint, const detail::Renames& renames,
            detail::PretrainedTables& pretrained) {
    engine->fire(Event::before_load);
    const auto shard = [&] {
      sync->adopt();
      for (Learner& learner : state.learners) learner.adopt(state.model->network(), state.shards);
    };
    if (checkpoint) {
      detail::resume(*checkpoint, hparams.load, stateful_parts(), renames, state, shard);
    } else {
      shard();
    }
    detail::on_every_rank(*state.process_group, [&] { pretrained.fill(); });
    for (Learner& learner : state.learners) learner.schedule(state.timestamp, state.timeline);
    engine->fire(Event::after_load);
  }

  detail::StatefulParts stateful_parts() {
    detail::StatefulParts parts{{"model/", state.model.get()}, {"evaluation/", &*evaluation}};
    if (loop) parts["loop/"] = &*loop;
    if (train_step) parts["step/"] = &*train_step;
    const auto add = [&](std::string_view kind, std::string_view name, Stateful& part) {
      int repeat = 0;
      while (!parts.emplace(fmt::format("{}/{}/{}/", kind, name, repeat), &part).second) ++repeat;
    };
    for (Learner& learner : state.learners) {
      // By name among several, so that their order does not matter.
      const std::string owner = state.learners.size() > 1 ? learner.role().name + '.' : "";
      add("learners", owner + std::string(learner.optimizer().name()), learner);
    }
    for (const auto& plugin : engine->algorithms()) add("algorithms", plugin->name(), *plugin);
    for (const auto& plugin : engine->callbacks()) add("callbacks", plugin->name(), *plugin);
    for (const auto& plugin : state.loggers) add("loggers", plugin->name(), *plugin);
    return parts;
  }
};

Trainer::Trainer(TrainerOptions options)
    : parts_(translate_torch_errors([&] { return std::make_unique<Parts>(std::move(options)); })) {}

Trainer::~Trainer() { close(); }

void Trainer::fit() {
  while (step()) {
  }
}

bool Trainer::step() {
  if (!parts_->loop) throw ConfigError("there is nothing to train on; give the run training data");
  const detail::DeviceErrors::Scope checks(parts_->device_errors);
  try {
    return translate_torch_errors([&] { return parts_->loop->step(*this); });
  } catch (const std::exception& error) {
    parts_->loop->lose_place();
    parts_->engine->record_failure(error.what());
    throw;
  } catch (...) {
    parts_->loop->lose_place();
    throw;
  }
}

std::map<std::string, Scores> Trainer::eval() {
  // What goes wrong here, or in a prediction, has not reached the weights.
  detail::DeviceErrors errors;
  const detail::DeviceErrors::Scope checks(errors);
  return translate_torch_errors([&] { return parts_->evaluation->run_standalone(); });
}

NamedTensors Trainer::predict(std::shared_ptr<Dataset> data) {
  detail::GatheredOutputs gathered;
  predict(std::move(data), [&](const Batch& batch, const Outputs& outputs) {
    gathered.add(batch, outputs);
    return true;
  });
  return translate_torch_errors([&] { return gathered.joined(); });
}

void Trainer::predict(std::shared_ptr<Dataset> data, const Receiver& receive) {
  if (data)
    detail::check_conventions(conventions(), "the model", *data, detail::DataUse::prediction);
  // A rank that wants no more must go on with its part of the model while another does.
  const auto pass_on = [&, wanted = true](const Batch& batch, const Outputs& outputs) mutable {
    wanted = wanted && receive(batch, outputs);
    return parts_->sync->any_partner(wanted);
  };
  detail::DeviceErrors errors;
  const detail::DeviceErrors::Scope checks(errors);
  translate_torch_errors([&] {
    detail::predict(parts_->state, *parts_->engine, parts_->hparams, std::move(data), pass_on);
    parts_->sync->finish_inference();
  });
}

Conventions Trainer::conventions() const {
  return state().train_data ? state().train_data->conventions() : parts_->loaded_conventions;
}

void Trainer::close() { parts_->engine->close(); }

State& Trainer::state() { return parts_->state; }
const State& Trainer::state() const { return parts_->state; }

NamedTensors Trainer::save_state() const {
  parts_->device_errors.raise();
  NamedTensors saved = detail::save_parts(parts_->stateful_parts(), state().timestamp);
  saved.merge(detail::TableState(state().model->network()).save_state());
  return saved;
}

void Trainer::restore_state(const NamedTensors& saved) {
  translate_torch_errors([&] {
    const Timestamp time = detail::saved_time(saved);
    detail::TableState(state().model->network()).restore_state(saved);
    detail::restore_parts(parts_->stateful_parts(), saved);
    state().timestamp = time;
    parts_->device_errors.clear();
  });
}

at::Device default_device() {
  return detail::gpu_count() > 0 ? detail::current_gpu() : at::Device(at::kCPU);
}

at::Device require_gpu() {
  if (const at::Device device = default_device(); !device.is_cpu()) return device;
  throw ConfigError("device: there is no GPU that this build can use; set device to cpu");
}

}  // namespace composer
