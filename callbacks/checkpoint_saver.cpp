#include <composer/callbacks/checkpoint_saver.h>

#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/files.h>
#include <composer/checkpoint/state_patterns.h>
#include <composer/core/state.h>
#include <composer/kernels/background_thread.h>

namespace composer {
namespace {

int64_t seconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

}  // namespace

CheckpointSaver::CheckpointSaver(const CheckpointSaverHparams& settings, const Context& context)
    : Plugin(settings),
      default_folder_(context.run_folder / "checkpoints"),
      retention_(settings.retention()) {}

SaveFolder& CheckpointSaver::claim_folder(NameFields names) {
  if (folder_) return *folder_;
  names.time.reset();
  const auto& pattern = hparams().folder;
  location_ = pattern ? expand_home(fill_name(*pattern, names)) : default_folder_;
  return folder_.emplace(
      location_,
      SaveFolderOptions{.retention = retention_,
                        .latest = fill_name(hparams().latest_filename.value_or(""), names),
                        .best = hparams().best_metric ? "best" : "",
                        .overwrite = hparams().overwrite});
}

std::optional<Checkpoint> CheckpointSaver::read_newest(const std::string& run_name,
                                                       const ReadOptions& options,
                                                       const Notify& notify) {
  return claim_folder({.run_name = run_name}).read_newest(options, notify);
}

void CheckpointSaver::on(Event event, State& state) {
  if (state.train_data == nullptr) return;
  if (event == Event::init) claim_folder(state.name_fields());
  if (event == Event::after_load) join_folder(state);
  if (event == Event::fit_start) {
    state.timeline.resolve(hparams().save_interval.unit == TimeUnit::iteration ? 1_iter : 1_ba);
    last_boundary_ = state.timestamp;
    since_save_.lap();
  }
  if (event == Event::batch_start) scores_.clear();
  if (event == Event::eval_end) note_scores(state);
}

void CheckpointSaver::join_folder(const State& state) {
  SaveFolder& folder = claim_folder(state.name_fields());
  for (const auto& [name, saved] : folder.saved()) {
    const bool is_own = saved.run_id == state.run_id;
    const bool is_past = is_own && saved.time.batch <= state.timestamp.batch;
    if (is_past || hparams().overwrite || state.start == Start::autoresumed) continue;
    throw ConfigError(
        "{} already holds {}, {}; set autoresume to go on from there, or choose another "
        "save_folder, or set save_overwrite",
        display_location(location_), name, is_own ? "from later in this run" : "of an earlier run");
  }
  // The last process may have been killed between a save and what follows it.
  if (state.start == Start::autoresumed) folder.tidy(state.run_id);

  const std::vector<SavedCheckpoint> own = folder.saved_by(state.run_id);
  const SavedCheckpoint* best = retention_.best(own);
  best_score_.reset();
  if (best != nullptr) best_score_ = best->info.scores.at(retention_.best_score);
  saved_batch_ = own.empty() ? std::nullopt : std::optional(own.back().info.time.batch);
  if (saved_batch_ != state.timestamp.batch) saved_batch_.reset();
}

void CheckpointSaver::note_scores(const State& state) {
  const std::string& label = state.dataloader_label;
  std::vector<std::string> keys;
  for (const auto& [name, value] : state.eval_scores.at(label)) {
    keys.push_back(fmt::format("metrics/{}/{}", label, name));
    if (std::isfinite(value)) scores_[keys.back()] = value;
  }
  if (hparams().best_metric && label == hparams().best_label() &&
      std::ranges::count(keys, retention_.best_score) == 0) {
    throw ConfigError("save_best_metric: there is no {}; choose one of: {}", retention_.best_score,
                      fmt::join(keys, ", "));
  }
}

bool CheckpointSaver::update_best() {
  const auto score = scores_.find(retention_.best_score);
  const Comparison better = retention_.lower_is_better ? Comparison::less : Comparison::greater;
  if (score == scores_.end() || (best_score_ && !is_better(better, score->second, *best_score_))) {
    return false;
  }
  best_score_ = score->second;
  return true;
}

void CheckpointSaver::between_steps(State& state, const Boundary& boundary) {
  using namespace std::chrono_literals;
  if (writing_.valid() && writing_.wait_for(0s) == std::future_status::ready) finish_writing();

  const Time& interval = hparams().save_interval;
  const Timestamp before = std::exchange(last_boundary_, state.timestamp);
  const bool due = interval.unit == TimeUnit::second
                       ? interval.value > 0 && since_save_.seconds() >= interval.value
                       : state.timeline.interval_passed(interval, before, state.timestamp);
  if (saved_batch_ != state.timestamp.batch && (update_best() || due || boundary.last)) {
    save(state, boundary.run);
  }
  if (!boundary.last) return;
  finish_writing();
  snapshot_.release();
  if (hparams().best_metric && !best_score_) {
    state.notice(
        fmt::format("no checkpoint is the best: {} has had no value", retention_.best_score));
  }
}

void CheckpointSaver::save(const State& state, const Stateful& run) {
  finish_writing();
  // A resumed run will not log these batches again.
  for (const auto& logger : state.loggers) logger->flush();

  const NamedTensors live = select(state, run.save_state());
  const auto& limit = hparams().snapshot_limit;
  auto copy = snapshot_.take(live, limit ? std::optional(limit->bytes) : std::nullopt);
  const auto write = [&folder = claim_folder(state.name_fields()),
                      name = fill_name(hparams().filename, state.name_fields()),
                      saved = CheckpointInfo{.run_name = state.run_name,
                                             .run_id = state.run_id,
                                             .seed = state.seed,
                                             .time = state.timestamp,
                                             .hparams = state.config,
                                             .scores = scores_,
                                             .saved_at = seconds_since_1970(),
                                             .weights_only = hparams().weights_only}](
                         const NamedTensors& tensors) { folder.add(name, saved, tensors); };
  if (copy) {
    writing_ = std::async(std::launch::async, [write, tensors = std::move(*copy)] {
      run_in_background();
      write(tensors);
    });
  } else {
    write(live);
  }
  saved_batch_ = state.timestamp.batch;
  since_save_.lap();
}

NamedTensors CheckpointSaver::select(const State& state, NamedTensors tensors) const {
  StatePatterns ignored(hparams().ignore_keys);
  std::erase_if(tensors, [&](const auto& item) {
    return ignored.pick(item.first) ||
           (hparams().weights_only && !item.first.starts_with(model_prefix));
  });
  for (const std::string& pattern : ignored.unused()) {
    if (!saved_batch_)
      state.notice(fmt::format("save_ignore_keys: '{}' matches no tensor", pattern));
  }
  return tensors;
}

void CheckpointSaver::finish_writing() {
  if (!writing_.valid()) return;
  // If the write has failed, this batch is still to be saved.
  const auto batch = std::exchange(saved_batch_, std::nullopt);
  writing_.get();
  saved_batch_ = batch;
}

void CheckpointSaver::close(State& /*state*/) {
  if (writing_.valid()) writing_.wait();
  folder_.reset();
  snapshot_.release();
  finish_writing();
}

}  // namespace composer
