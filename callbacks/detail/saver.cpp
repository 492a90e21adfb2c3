#include <composer/callbacks/detail/saver.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/random_token.h>
#include <composer/callbacks/detail/checkpoint_writer.h>
#include <composer/callbacks/detail/shared_clock.h>
#include <composer/callbacks/detail/shared_folder.h>
#include <composer/checkpoint/detail/conventions.h>
#include <composer/checkpoint/detail/saved_shards.h>
#include <composer/checkpoint/detail/table_state.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/core/state.h>
#include <composer/kernels/detail/device_errors.h>
#include <composer/kernels/detail/streams.h>

namespace composer::detail {
namespace {

int64_t seconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

std::string score_key(std::string_view label, std::string_view metric) {
  return fmt::format("metrics/{}/{}", label, metric);
}

Retention retention_of(const CheckpointSaverHparams& hparams) {
  Retention retention{.newest = hparams.num_checkpoints_to_keep};
  if (const auto& interval = hparams.keep_interval_duration; interval && interval->value > 0) {
    retention.permanent_seconds = static_cast<int64_t>(interval->value);
  }
  if (const auto& metric = hparams.best_metric) {
    retention.best_score = score_key(hparams.best_label(), metric->substr(metric->rfind('/') + 1));
    retention.lower_is_better = comparison_for(*metric, hparams.best_comp) == Comparison::less;
  }
  return retention;
}

}  // namespace

Saver::Saver(const CheckpointSaverHparams& settings, const Context& context)
    : Plugin(settings),
      default_folder_(context.run_folder / "checkpoints"),
      retention_(retention_of(settings)),
      since_save_(std::make_unique<SharedClock>()),
      ignored_(settings.ignore_keys) {}

Saver::~Saver() = default;

SaveFolder& Saver::claim_folder(NameFields names) {
  if (folder_) return *folder_;
  names.time.reset();
  const auto& pattern = hparams().folder;
  location_ = pattern ? expand_home(fill_name(*pattern, names)) : default_folder_;
  return folder_.emplace(
      location_,
      SaveFolderOptions{.retention = retention_,
                        .latest = fill_name(hparams().latest_filename.value_or(""), names),
                        .overwrite = hparams().overwrite});
}

std::optional<Checkpoint> Saver::read_newest(const NameFields& names, const CheckpointReader& read,
                                             const Notify& notify) {
  return claim_folder(names).read_newest(names.run_name, read, notify);
}

void Saver::on(Event event, State& state) {
  if (state.train_data == nullptr) return;
  if (event == Event::init) {
    on_first_rank(*state.process_group, [&] { claim_folder(state.name_fields()); });
  }
  if (event == Event::after_load) {
    check_best_metric(state);
    on_first_rank(*state.process_group, [&] { join_folder(state); });
    share_history(state);
    make_writer(state);
  }
  if (event == Event::fit_start) {
    if (hparams().save_interval.unit == TimeUnit::iteration) state.timeline.resolve(1_iter);
    last_boundary_ = state.timestamp;
    since_save_->restart(state);
  }
  if (event == Event::batch_start) scores_.clear();
  if (event == Event::eval_end) {
    note_scores(state);
    since_save_->note_pause();
  }
}

void Saver::check_room(const SaveFolder& folder, const State& state) const {
  const auto refuse = [&](std::string_view what) {
    throw ConfigError("{} already holds {}; choose another save_folder, or set save_overwrite",
                      display_location(location_), what);
  };
  if (const auto name = folder.first_damaged()) refuse(*name + ", which is damaged");
  for (const CheckpointInfo& saved : folder.saved()) {
    const bool is_own = saved.run_id == state.run_id;
    if (is_own && saved.time.batch <= state.timestamp.batch) continue;
    // All that a run leaves if it fails in its first steps. It holds no training.
    if (saved.time.batch == 0 && hparams().at_start) continue;
    refuse(
        fmt::format("{}, {} run '{}'{}", saved.name,
                    is_own ? "from later in the" : "of the earlier", saved.run_name,
                    saved.weights_only ? "" : ", which autoresume continues under that run_name"));
  }
}

void Saver::join_folder(State& state) {
  SaveFolder& folder = claim_folder(state.name_fields());
  if (state.start == Start::autoresumed) {
    // The last process may have been killed between a save and what follows it.
    folder.tidy(state.run_id);
  } else if (!hparams().overwrite) {
    check_room(folder, state);
  } else if (std::ranges::any_of(folder.saved_by(state.run_id), [&](const CheckpointInfo& saved) {
               return saved.time.batch > state.timestamp.batch;
             })) {
    // Going back makes a fork, which must not prune what it has left behind.
    state.run_id = random_token();
  }

  const std::vector<CheckpointInfo> own = folder.saved_by(state.run_id);
  const CheckpointInfo* best = retention_.best(own);
  best_score_.reset();
  if (best != nullptr) best_score_ = best->scores.at(retention_.best_score);
  saved_batch_.reset();
  if (!own.empty() && own.back().time.batch == state.timestamp.batch) {
    saved_batch_ = state.timestamp.batch;
  }
}

void Saver::share_history(State& state) {
  ProcessGroup& group = *state.process_group;
  const bool first = group.rank() == 0;
  state.run_id = group.broadcast_text(state.run_id);
  const bool is_saved = group.any(first && saved_batch_);
  saved_batch_ = is_saved ? std::optional(state.timestamp.batch) : std::nullopt;
  const at::Tensor best = at::full({1}, best_score_.value_or(NAN), at::kDouble);
  group.broadcast(best, 0).wait();
  const auto score = best.item<double>();
  best_score_ = std::isnan(score) ? std::nullopt : std::optional(score);
}

void Saver::make_writer(const State& state) {
  const SavedShards shards(state);
  degree_ = hparams().weights_only ? shards.weights_degree() : shards.learners_degree();
  ProcessGroup& group = *state.process_group;
  const TableState tables(state.model->network());
  const bool has_tables = !tables.empty();
  tables_are_spread_ = has_tables && group.any(group.rank() > 0 && tables.is_saved_here());
  const int writers = tables_are_spread_ ? group.size() : degree_;
  // Ranks that only hold copies of tables write nothing, but read them when the run resumes.
  if (writers > 1 || (has_tables && group.size() > 1)) {
    check_folder_is_shared(group, location_);
  }
  std::optional<int64_t> limit;
  // Tables are often most of the memory, so they are copied only on request.
  if (has_tables) limit = 0;
  if (hparams().snapshot_limit) limit = hparams().snapshot_limit->bytes;
  writer_ = std::make_unique<CheckpointWriter>(state.process_group, folder_ ? &*folder_ : nullptr,
                                               writers, limit);
}

void Saver::check_best_metric(const State& state) const {
  std::vector<std::string> keys;
  for (const auto& [label, scores] : state.eval_scores) {
    for (const auto& [name, value] : scores) keys.push_back(score_key(label, name));
  }
  if (hparams().best_metric && std::ranges::count(keys, retention_.best_score) == 0) {
    throw ConfigError("save_best_metric: no evaluation during training gives {}; choose from [{}]",
                      retention_.best_score, fmt::join(keys, ", "));
  }
}

void Saver::note_scores(const State& state) {
  for (const auto& [name, value] : state.eval_scores.at(state.dataloader_label)) {
    if (std::isfinite(value)) scores_[score_key(state.dataloader_label, name)] = value;
  }
}

bool Saver::update_best() {
  const auto score = scores_.find(retention_.best_score);
  const Comparison better = retention_.lower_is_better ? Comparison::less : Comparison::greater;
  if (score == scores_.end() || (best_score_ && !is_better(better, score->second, *best_score_))) {
    return false;
  }
  best_score_ = score->second;
  return true;
}

bool Saver::is_due(const State& state) {
  const Time& interval = hparams().save_interval;
  const Timestamp before = std::exchange(last_boundary_, state.timestamp);
  return interval.unit == TimeUnit::second
             ? interval.value > 0 && since_save_->has_passed(interval.value, state)
             : state.timeline.interval_passed(interval, before, state.timestamp);
}

void Saver::before_fit(State& state, const Stateful& run) {
  if (!hparams().at_start || saved_batch_ == state.timestamp.batch) return;
  // No copy is made, since it is not yet known how much memory training leaves.
  save(state, {.run = run, .last = true});
  follow_writer(state, /*wait=*/true);
}

void Saver::between_steps(State& state, const Boundary& boundary) {
  follow_writer(state, /*wait=*/false);
  const bool due = is_due(state);
  if (saved_batch_ != state.timestamp.batch && (update_best() || due || boundary.last)) {
    save(state, boundary);
  } else if (first_step_ && (hparams().save_interval.value > 0 || hparams().best_metric)) {
    // Only after a step is it known how large the state is, and how much memory training leaves.
    writer_->prepare(select(state, boundary.run).tensors);
  }
  if (std::exchange(first_step_, false)) {
    select(state, boundary.run);
    // Only rank 0 is heard, and it may hold no part of a table.
    for (const auto& table : live_tables(state.model->network())) {
      ignored_.pick(std::string(model_prefix) + table.weight_name);
    }
    for (const std::string& pattern : ignored_.unused()) {
      state.notice(fmt::format("save_ignore_keys: '{}' matches no tensor", pattern));
    }
  }
  if (!boundary.last) return;
  follow_writer(state, /*wait=*/true);
  writer_->release_memory();
}

void Saver::save(const State& state, const Boundary& boundary) {
  follow_writer(state, /*wait=*/true);
  // If an exchange between GPUs has failed and spoilt the weights, the next collective throws.
  if (!state.device.is_cpu()) current_stream(state.device).synchronize();
  on_every_rank(*state.process_group, [&] {
    raise_device_errors();
    // A resumed run will not log these batches again.
    for (const auto& logger : state.loggers) logger->flush();
  });

  // After the last step there is no training to get back to.
  writer_->start({.name = fill_name(hparams().filename, state.name_fields()),
                  .run_name = state.run_name,
                  .run_id = state.run_id,
                  .seed = state.seed,
                  .ranks = state.process_group->size(),
                  .time = state.timestamp,
                  .hparams = state.config,
                  .surgery = state.surgery,
                  .conventions = recordable_conventions(*state.train_data),
                  .scores = scores_,
                  .saved_at = seconds_since_1970(),
                  .weights_only = hparams().weights_only,
                  .diverged = !std::isfinite(state.loss.read())},
                 select(state, boundary.run), /*wait=*/boundary.last);
  saved_batch_ = state.timestamp.batch;
  since_save_->restart(state);
}

Portion Saver::select(const State& state, const Stateful& run) {
  Portion portion{.rank = state.process_group->rank(),
                  .degree = degree_,
                  .tables_are_spread = tables_are_spread_};
  if (portion.rank >= degree_ && !tables_are_spread_) return portion;
  const auto boxes = TableState(state.model->network()).boxes();
  const SavedShards shards(state);
  for (auto& [name, tensor] : run.save_state()) {
    if (ignored_.pick(name) || (hparams().weights_only && !name.starts_with(model_prefix))) {
      continue;
    }
    if (const auto box = boxes.find(name); box != boxes.end()) {
      if (!box->second) continue;
      portion.boxes[name] = *box->second;
      portion.tensors[name] = std::move(tensor);
      continue;
    }
    const Shard* shard = portion.rank < degree_ ? shards.find(name, tensor) : nullptr;
    if (shard != nullptr) portion.cuts[name] = {shard->rows.total, shard->dimension, shard->blocks};
    if (shard != nullptr || portion.rank == 0) portion.tensors[name] = std::move(tensor);
  }
  return portion;
}

void Saver::follow_writer(const State& state, bool wait) {
  // If the write has failed, its batch is still to be saved.
  const auto batch = std::exchange(saved_batch_, std::nullopt);
  if (wait) {
    writer_->finish();
  } else {
    writer_->poll();
  }
  saved_batch_ = batch;
  if (!folder_ || !writer_->idle()) return;
  for (const std::string& text : folder_->take_notices()) state.notice(text);
}

void Saver::close(State& /*state*/) {
  std::exception_ptr error;
  try {
    if (writer_) writer_->close();
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  writer_.reset();
  folder_.reset();
  if (error) std::rethrow_exception(error);
}

}  // namespace composer::detail
