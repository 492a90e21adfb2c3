#include <composer/trainer/detail/evaluation.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/core/detail/checks_data.h>
#include <composer/data/detail/feed.h>
#include <composer/data/detail/loader.h>
#include <composer/embedding/collection.h>
#include <composer/kernels/detail/device_instant.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/gradient_sync.h>
#include <composer/trainer/detail/skip_notice.h>
#include <composer/trainer/detail/torch_errors.h>
#include <composer/trainer/detail/write_check.h>

namespace composer::detail {
namespace {

LoaderOptions loader_options(const State& state, const TrainerHparams& hparams,
                             std::string_view label) {
  const auto batch_size =
      hparams.eval_batch_size ? hparams.eval_batch_size : hparams.train_batch_size;
  if (!batch_size) throw ConfigError("'{}' needs a batch size; set eval_batch_size", label);
  return {.label = std::string(label),
          .batch_size = *batch_size,
          .key = RandomKey(state.seed).with("eval data").with(label),
          .device = state.device,
          .hparams = hparams.dataloader};
}

Metrics select_metrics(const Model& model, const Evaluator& evaluator) {
  Metrics all = model.metrics();
  all.insert(all.end(), evaluator.metrics.begin(), evaluator.metrics.end());
  if (std::ranges::count(all, nullptr) > 0) {
    throw ConfigError("a metric of the evaluator '{}' is a null pointer", evaluator.hparams.label);
  }
  if (!evaluator.hparams.metric_names) return all;

  Metrics selected;
  for (const std::string& name : *evaluator.hparams.metric_names) {
    const auto found = std::ranges::find(
        all, to_lower(name), [](const auto& metric) { return to_lower(metric->name()); });
    if (found == all.end()) {
      std::vector<std::string> names;
      for (const auto& metric : all) names.push_back(metric->name());
      throw ConfigError("evaluators.{}.metric_names: the model has no metric '{}'; it has: {}",
                        evaluator.hparams.label, name, fmt::join(names, ", "));
    }
    selected.push_back(*found);
  }
  return selected;
}

/// Where both name their classes, each label must mean what it does in training.
void check_same_classes(const Dataset& training, const Dataset& evaluation,
                        std::string_view label) {
  const auto known = training.class_names();
  const auto names = evaluation.class_names();
  const auto [name, meant] = std::ranges::mismatch(names, known);
  if (name == names.end() || known.empty()) return;
  throw ConfigError(
      "label {} is '{}' in the evaluation set '{}', but {} in training; give both the same "
      "classes, or set an image folder's classes_from to the training folder",
      name - names.begin(), *name, label,
      meant == known.end() ? "no class" : fmt::format("'{}'", *meant));
}

void check_fits(const Model& model, const Dataset& data, std::string_view label) {
  const auto* checker = dynamic_cast<const ChecksData*>(&model);
  if (checker == nullptr) return;
  try {
    checker->check_evaluation_data(data);
  } catch (const DataError&) {
    throw;
  } catch (const Error& error) {
    throw ConfigError("the evaluation set '{}': {}", label, error.what());
  }
}

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

/// Lets plugins check the names that they wait for, long before the first evaluation.
void announce_scores(Scores& scores, const Metrics& metrics) {
  for (const auto& metric : metrics) scores.try_emplace(metric->name(), no_score);
}

void record_scores(State& state, const std::string& label, const NamedTensors& values) {
  Scores& scores = state.eval_scores[label];
  for (auto& [name, score] : scores) score = no_score;
  std::vector<std::string> undefined;
  for (const auto& [name, value] : values) {
    scores[name] = value.item<double>();
    if (std::isnan(scores[name])) undefined.push_back(name);
  }
  if (undefined.empty()) return;
  state.notice(fmt::format(
      "'{}' gives no value for {}: its targets are all alike or all ignored, or the outputs are "
      "not finite",
      label, fmt::join(undefined, ", ")));
}

/// Shows plugins another loader for a while, and then the training loop's view again.
class Interlude {
 public:
  Interlude(State& state, std::string label, const Loader& loader)
      : state_(state),
        mode_(state.model->network()),
        label_(std::exchange(state.dataloader_label, std::move(label))),
        length_(std::exchange(state.dataloader_length, loader.batches_per_epoch())),
        batch_(std::exchange(state.batch, {})),
        outputs_(std::exchange(state.outputs, {})) {}
  ~Interlude() {
    state_.dataloader_label = std::move(label_);
    state_.dataloader_length = length_;
    state_.batch = std::move(batch_);
    state_.outputs = std::move(outputs_);
  }
  Interlude(const Interlude&) = delete;
  Interlude& operator=(const Interlude&) = delete;

 private:
  State& state_;
  EvalMode mode_;
  std::string label_;
  std::optional<int64_t> length_;
  Batch batch_;
  Outputs outputs_;
};

void forward(State& state, int64_t position, Outputs (Model::*pass)(const Batch&)) {
  seed_default_generator(state.device, RandomKey(state.seed).with("eval forward").with(position));
  const WriteCheck check(state.batch, WriteCheck::Scope::shared);
  const Autocast autocast(state);
  state.outputs = (*state.model.*pass)(state.batch);
  check.blame("the model");
}

}  // namespace

Evaluation::Evaluation(State& state, Engine& engine, const TrainerHparams& hparams,
                       const std::vector<Evaluator>& evaluators)
    : state_(state),
      engine_(engine),
      hparams_(hparams),
      most_microbatch_size_(
          hparams.device_eval_microbatch_size.value_or(std::numeric_limits<int64_t>::max())) {
  for (const Evaluator& evaluator : evaluators) {
    const auto own = validated(evaluator.hparams, "evaluator");
    if (!evaluator.data) throw ConfigError("the evaluator '{}' has no data", own.label);
    if (std::ranges::count(entries_, own.label, &Entry::label) > 0) {
      throw ConfigError("two evaluators have the label '{}'; give each its own", own.label);
    }
    if (state.train_data) check_same_classes(*state.train_data, *evaluator.data, own.label);
    introduce(*state.model, *evaluator.data);
    const Time interval = own.eval_interval.value_or(hparams.eval_interval);
    if (interval.unit == TimeUnit::iteration) state.timeline.resolve(interval);
    if (interval.value > 0) check_fits(*state.model, *evaluator.data, own.label);

    LoaderOptions options = loader_options(state, hparams, own.label);
    options.subset_num_batches = own.subset_num_batches.value_or(hparams.eval_subset_num_batches);
    options.rank = state.data_group().rank();
    options.ranks = state.data_group().size();
    auto loader = std::make_unique<Loader>(evaluator.data, options);
    if (const int64_t dropped = loader->dropped_samples(); dropped > 0) {
      state.notice(fmt::format("'{}' leaves out {} samples; set drop_last to false to count them",
                               own.label, dropped));
    }
    const Metrics metrics = select_metrics(*state.model, evaluator);
    if (interval.value > 0) announce_scores(state.eval_scores[own.label], metrics);
    entries_.push_back(
        {own.label, interval, evaluator.data, std::move(loader), Scoreboard(metrics)});
  }
}

template <class Predicate>
void Evaluation::run_where(const Predicate& is_due) {
  const auto should_run = [&](const Entry& entry) {
    return entry.evaluated_at_batch != state_.timestamp.batch && is_due(entry);
  };
  if (std::ranges::none_of(entries_, should_run)) return;
  engine_.fire(Event::eval_before_all);
  for (Entry& entry : entries_) {
    if (!should_run(entry)) continue;
    evaluate(entry);
    entry.evaluated_at_batch = state_.timestamp.batch;
  }
  engine_.fire(Event::eval_after_all);
}

void Evaluation::run_due(const Timestamp& before) {
  run_where([&](const Entry& entry) {
    return state_.timeline.interval_passed(entry.interval, before, state_.timestamp);
  });
}

void Evaluation::run_final() {
  run_where([](const Entry& entry) { return entry.interval.value > 0; });
}

std::map<std::string, Scores> Evaluation::run_standalone() {
  if (entries_.empty()) {
    throw ConfigError("there is nothing to evaluate; give the run a validation set or evaluators");
  }
  std::map<std::string, Scores> scores;
  engine_.fire(Event::eval_standalone_start);
  for (Entry& entry : entries_) {
    evaluate(entry);
    scores[entry.label] = state_.eval_scores[entry.label];
  }
  engine_.fire(Event::eval_standalone_end);
  engine_.publish_record();
  return scores;
}

void Evaluation::evaluate(Entry& entry) {
  const Interlude interlude(state_, entry.label, *entry.loader);
  state_.eval_timestamp = {};
  entry.scoreboard.clear();
  engine_.fire(Event::eval_start);

  Feed feed(*entry.loader, state_.device);
  // Always epoch 0, so that every evaluation sees the same samples.
  feed.seek({});
  // The host runs ahead of a GPU, so the clock starts and stops when that has caught up.
  DeviceInstant(state_.device).wait();
  for (Stopwatch watch; !feed.exhausted();) {
    state_.batch = feed.next();
    const Share& share = feed.share();
    const int64_t tokens = state_.batch.tokens();
    engine_.fire(Event::eval_batch_start);
    if (share.size() > 0) evaluate_batch(entry, Batch(state_.batch), share);
    if (!state_.device.is_cpu() && feed.exhausted()) DeviceInstant(state_.device).wait();
    count_batch(state_, state_.eval_timestamp, share, tokens, watch.lap());
    engine_.fire(Event::eval_batch_end);
  }

  notice_skips(state_, *entry.data, entry.label);
  state_.log_level = LogLevel::epoch;
  entry.scoreboard.merge_ranks(state_);
  record_scores(state_, entry.label, entry.scoreboard.log(state_, entry.label));
  // Some tallies keep every sample.
  entry.scoreboard.clear();
  engine_.fire(Event::eval_end);
}

void Evaluation::evaluate_batch(Entry& entry, const Batch& batch, const Share& share) {
  const int64_t first = state_.eval_timestamp.sample + share.begin;
  for (int64_t begin = 0; begin < batch.samples();) {
    const int64_t size = std::min(most_microbatch_size_, batch.samples() - begin);
    state_.batch = size < batch.samples() ? batch.slice(begin, begin + size) : batch;
    try {
      translate_torch_errors([&] { evaluate_microbatch(entry, first + begin); });
      begin += size;
    } catch (const OutOfMemoryError& error) {
      recover(error, size);
    }
  }
  state_.batch = batch;
}

void Evaluation::evaluate_microbatch(Entry& entry, int64_t position) {
  engine_.fire(Event::eval_before_forward);
  forward(state_, position, &Model::forward);
  engine_.fire(Event::eval_after_forward);
  Scoreboard scoreboard = entry.scoreboard;
  scoreboard.add(state_.outputs, state_.batch);
  entry.scoreboard = std::move(scoreboard);
}

void Evaluation::recover(const OutOfMemoryError& error, int64_t size) {
  state_.outputs = {};
  if (!make_room_ || !make_room_()) {
    if (size == 1) {
      throw OutOfMemoryError("{}; even one sample is too much to evaluate, so allow more memory",
                             error.what());
    }
    if (!may_shrink()) {
      throw OutOfMemoryError("{}; set device_eval_microbatch_size below {}", error.what(), size);
    }
    most_microbatch_size_ = divide_up(size, 2);
    state_.notice(
        fmt::format("out of memory; evaluating in microbatches of {}", most_microbatch_size_));
  }
  if (state_.device.type() == gpu_type()) release_gpu_memory(state_.device);
}

bool Evaluation::may_shrink() const {
  // A rank shrinks alone, which those that share its forward pass could not follow.
  const bool shares_passes =
      state_.process_group->size() > 1 &&
      ((hparams_.sharding && hparams_.sharding->enable && hparams_.sharding->stage == 3) ||
       hparams_.parallelism || !embedding_collections(state_.model->network()).empty());
  return shrinks_on_demand(hparams_) && !hparams_.device_eval_microbatch_size && !shares_passes;
}

NamedTensors Evaluation::save_state() const {
  NamedTensors saved;
  for (const Entry& entry : entries_) {
    saved[entry.label + "/batch"] = at::scalar_tensor(entry.evaluated_at_batch, at::kLong);
  }
  for (const auto& [label, scores] : state_.eval_scores) {
    for (const auto& [name, value] : scores) {
      if (std::isnan(value)) continue;
      saved[fmt::format("{}/scores/{}", label, name)] = at::scalar_tensor(value, at::kDouble);
    }
  }
  return saved;
}

void Evaluation::restore_state(const NamedTensors& saved) {
  for (auto& [label, scores] : state_.eval_scores) {
    for (auto& [name, value] : scores) value = no_score;
  }
  for (Entry& entry : entries_) {
    const auto batch = saved.find(entry.label + "/batch");
    entry.evaluated_at_batch = batch == saved.end() ? -1 : batch->second.item<int64_t>();
    for (const auto& [name, value] : tensors_under(entry.label + "/scores/", saved)) {
      state_.eval_scores[entry.label][name] = value.item<double>();
    }
  }
}

void predict(State& state, Engine& engine, const TrainerHparams& hparams,
             std::shared_ptr<Dataset> data, const Trainer::Receiver& receive) {
  if (!data) throw ConfigError("predict needs a dataset, but was given a null pointer");
  LoaderOptions options = loader_options(state, hparams, "predict");
  options.batch_size = std::min(options.batch_size,
                                hparams.device_eval_microbatch_size.value_or(options.batch_size));
  options.sampling = Sampling{.shuffle = false, .drop_last = false};
  Dataset& dataset = *data;
  introduce(*state.model, dataset);
  Loader loader(std::move(data), options);
  // Before any output, since a sample that is left out moves the rows after it.
  notice_own_skips(state, dataset, "predict");

  const Interlude interlude(state, "predict", loader);
  state.predict_timestamp = {};
  engine.fire(Event::predict_start);
  Feed feed(loader, state.device);
  feed.seek({});
  bool wanted = true;
  for (Stopwatch watch; wanted && !feed.exhausted();) {
    state.batch = feed.next();
    const int64_t samples = state.batch.samples();
    const int64_t tokens = state.batch.tokens();
    engine.fire(Event::predict_batch_start);
    engine.fire(Event::predict_before_forward);
    forward(state, state.predict_timestamp.sample, &Model::predict);
    engine.fire(Event::predict_after_forward);
    wanted = receive(state.batch, state.outputs);
    state.predict_timestamp.finish_batch(samples, tokens, watch.lap());
    engine.fire(Event::predict_batch_end);
  }
  notice_own_skips(state, dataset, "predict");
  engine.fire(Event::predict_end);
  engine.publish_record();
}

}  // namespace composer::detail
