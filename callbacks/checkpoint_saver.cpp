#include <composer/callbacks/checkpoint_saver.h>

#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/files.h>
#include <composer/base/random_token.h>
#include <composer/core/state.h>
#include <composer/kernels/background_thread.h>

namespace composer {
namespace {

int64_t seconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

std::string score_key(std::string_view label, std::string_view metric) {
  return fmt::format("metrics/{}/{}", label, metric);
}

}  // namespace

CheckpointSaver::CheckpointSaver(const CheckpointSaverHparams& settings, const Context& context)
    : Plugin(settings),
      default_folder_(context.run_folder / "checkpoints"),
      retention_(settings.retention()),
      ignored_(settings.ignore_keys) {}

SaveFolder& CheckpointSaver::claim_folder(NameFields names) {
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

std::optional<Checkpoint> CheckpointSaver::read_newest(const std::string& run_name,
                                                       const ReadOptions& options,
                                                       const Notify& notify) {
  return claim_folder({.run_name = run_name}).read_newest(run_name, options, notify);
}

void CheckpointSaver::on(Event event, State& state) {
  if (state.train_data == nullptr) return;
  if (event == Event::init) claim_folder(state.name_fields());
  if (event == Event::after_load) {
    check_best_metric(state);
    join_folder(state);
  }
  if (event == Event::fit_start) {
    if (hparams().save_interval.unit == TimeUnit::iteration) state.timeline.resolve(1_iter);
    last_boundary_ = state.timestamp;
    since_save_.lap();
  }
  if (event == Event::batch_start) scores_.clear();
  if (event == Event::eval_end) note_scores(state);
}

void CheckpointSaver::check_room(const SaveFolder& folder, const State& state) const {
  const auto refuse = [&](std::string_view what) {
    throw ConfigError("{} already holds {}; choose another save_folder, or set save_overwrite",
                      display_location(location_), what);
  };
  if (const auto name = folder.first_damaged()) refuse(*name + ", which is damaged");
  for (const CheckpointInfo& saved : folder.saved()) {
    const bool is_own = saved.run_id == state.run_id;
    if (is_own && saved.time.batch <= state.timestamp.batch) continue;
    refuse(
        fmt::format("{}, {} run '{}'{}", saved.name,
                    is_own ? "from later in the" : "of the earlier", saved.run_name,
                    saved.weights_only ? "" : ", which autoresume continues under that run_name"));
  }
}

void CheckpointSaver::join_folder(State& state) {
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

void CheckpointSaver::check_best_metric(const State& state) const {
  std::vector<std::string> keys;
  for (const auto& [label, scores] : state.eval_scores) {
    for (const auto& [name, value] : scores) keys.push_back(score_key(label, name));
  }
  if (hparams().best_metric && std::ranges::count(keys, retention_.best_score) == 0) {
    throw ConfigError("save_best_metric: no evaluation during training gives {}; choose from [{}]",
                      retention_.best_score, fmt::join(keys, ", "));
  }
}

void CheckpointSaver::note_scores(const State& state) {
  for (const auto& [name, value] : state.eval_scores.at(state.dataloader_label)) {
    if (std::isfinite(value)) scores_[score_key(state.dataloader_label, name)] = value;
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
  if (writing_.valid() && writing_.wait_for(0s) == std::future_status::ready) {
    finish_writing(state);
  }

  const Time& interval = hparams().save_interval;
  const Timestamp before = std::exchange(last_boundary_, state.timestamp);
  const bool due = interval.unit == TimeUnit::second
                       ? interval.value > 0 && since_save_.seconds() >= interval.value
                       : state.timeline.interval_passed(interval, before, state.timestamp);
  if (saved_batch_ != state.timestamp.batch && (update_best() || due || boundary.last)) {
    save(state, boundary);
  } else if (first_step_ && (interval.value > 0 || hparams().best_metric)) {
    prepare_snapshot(boundary.run);
  }
  if (std::exchange(first_step_, false)) {
    select(boundary.run);
    for (const std::string& pattern : ignored_.unused()) {
      state.notice(fmt::format("save_ignore_keys: '{}' matches no tensor", pattern));
    }
  }
  if (!boundary.last) return;
  finish_writing(state);
  snapshot_.release();
}

// Only after a step is it known how large the state is, and how much memory training leaves.
void CheckpointSaver::prepare_snapshot(const Stateful& run) {
  if (writing_.valid() || !snapshot_.reserve(select(run), snapshot_limit())) return;
  writing_ = std::async(std::launch::async, [this] { snapshot_.fault_in(); });
}

void CheckpointSaver::save(const State& state, const Boundary& boundary) {
  finish_writing(state);
  // A resumed run will not log these batches again.
  for (const auto& logger : state.loggers) logger->flush();

  const NamedTensors live = select(boundary.run);
  // After the last step there is no training to get back to.
  auto copy = boundary.last ? std::nullopt : snapshot_.take(live, snapshot_limit());
  const CheckpointInfo saved{.name = fill_name(hparams().filename, state.name_fields()),
                             .run_name = state.run_name,
                             .run_id = state.run_id,
                             .seed = state.seed,
                             .time = state.timestamp,
                             .hparams = state.config,
                             .surgery = state.surgery,
                             .scores = scores_,
                             .saved_at = seconds_since_1970(),
                             .weights_only = hparams().weights_only,
                             .diverged = !std::isfinite(state.loss.read())};
  SaveFolder& folder = claim_folder(state.name_fields());
  if (copy) {
    writing_ = std::async(std::launch::async, [&folder, saved, tensors = std::move(*copy)] {
      run_in_background();
      folder.add(saved, tensors);
    });
  } else {
    folder.add(saved, live);
  }
  saved_batch_ = state.timestamp.batch;
  since_save_.lap();
}

NamedTensors CheckpointSaver::select(const Stateful& run) {
  NamedTensors tensors = run.save_state();
  std::erase_if(tensors, [&](const auto& item) {
    return ignored_.pick(item.first) ||
           (hparams().weights_only && !item.first.starts_with(model_prefix));
  });
  return tensors;
}

std::optional<int64_t> CheckpointSaver::snapshot_limit() const {
  const auto& limit = hparams().snapshot_limit;
  return limit ? std::optional(limit->bytes) : std::nullopt;
}

void CheckpointSaver::finish_writing(const State& state) {
  if (writing_.valid()) {
    // If the write has failed, this batch is still to be saved.
    const auto batch = std::exchange(saved_batch_, std::nullopt);
    writing_.get();
    saved_batch_ = batch;
  }
  if (!folder_) return;
  for (const std::string& text : folder_->take_notices()) state.notice(text);
}

void CheckpointSaver::close(State& state) {
  if (writing_.valid()) writing_.wait();
  folder_.reset();
  snapshot_.release();
  finish_writing(state);
}

}  // namespace composer
