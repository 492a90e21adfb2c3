#include <composer/trainer/detail/fit_loop.h>

#include <array>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/save_folder.h>
#include <composer/data/detail/loader.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/skip_notice.h>
#include <composer/trainer/detail/write_check.h>

namespace composer::detail {

FitLoop::FitLoop(State& state, Engine& engine, const TrainerHparams& hparams, Loader& loader,
                 TrainStep& train_step, Evaluation& evaluation)
    : state_(state),
      engine_(engine),
      hparams_(hparams),
      feed_(loader, state.device),
      train_step_(train_step),
      evaluation_(evaluation) {
  evaluation.on_shortage([&train_step] { return train_step.make_room(); });
}

bool FitLoop::step(const Stateful& run) {
  if (!fitting_) hear_requests();
  if (!fitting_ && should_stop()) {
    state_.stop_requested = false;
    return false;
  }
  if (!fitting_) start_fit(run);
  advance();

  const bool last = pausing_ || !fitting_;
  if (last) state_.pause_requested = false;
  engine_.reach_boundary({run, last});
  return !last;
}

void FitLoop::advance() {
  const Timestamp before = state_.timestamp;
  // A request since the last step. Ranks hear of it after this one, and so save a collective.
  if (state_.process_group->size() == 1) hear_requests();
  if (!should_stop()) {
    if (!std::exchange(in_iteration_, true)) engine_.fire(Event::iteration_start);
    if (!reading_) start_epoch();
    if (!feed_.exhausted()) train_batch();
    if (feed_.exhausted()) end_epoch();
    const auto& length = state_.timeline.iteration_length;
    if (length && state_.timeline.interval_passed(*length, before, state_.timestamp)) {
      end_iteration();
    }
  }

  hear_requests();
  if (should_stop()) {
    end_fit();
  } else {
    publish(before);
  }
}

void FitLoop::start_fit(const Stateful& run) {
  for (const auto& callback : engine_.callbacks()) {
    if (auto* saver = dynamic_cast<ResumeSource*>(callback.get())) saver->before_fit(state_, run);
  }
  state_.model->network().train();
  engine_.fire(Event::fit_start);
  if (begins_its_log(state_)) state_.log("rank_zero_seed", state_.seed);
  train_step_.start();
  fitting_ = true;
}

void FitLoop::start_epoch() {
  const Timestamp& now = state_.timestamp;
  if (now.batch_in_epoch == 0) engine_.fire(Event::epoch_start);
  feed_.seek({.epoch = now.epoch, .batches = now.batch_in_epoch, .samples = now.sample_in_epoch});
  if (now.batch_in_epoch == 0 && feed_.exhausted()) {
    throw DataError("the training data gave no whole batch in epoch {}", now.epoch);
  }
  reading_ = true;
}

void FitLoop::train_batch() {
  DeviceInstant start(state_.device);
  const Timestamp before = state_.timestamp;
  engine_.fire(Event::before_dataloader);
  // Freed first, so that the next batch can reuse the memory.
  state_.batch = {};
  state_.batch = feed_.next();
  const int64_t tokens = state_.batch.tokens();
  if (before.token + tokens == 0 && !state_.batch.contains("input_ids")) rule_out_tokens();
  const WriteCheck check(state_.batch, WriteCheck::Scope::shared);
  engine_.fire(Event::after_dataloader);

  const bool every_batch = hparams_.step_schedulers_every_batch.value_or(true);
  for (Learner& learner : state_.learners) {
    learner.schedule(every_batch ? before : before.at_epoch_start(), state_.timeline);
  }
  engine_.fire(Event::batch_start);
  train_step_.run(/*idle=*/feed_.share().size() == 0);
  check.blame("the model or a callback");

  const double seconds = clock_.stop(std::move(start), state_.device);
  count_batch(state_, state_.timestamp, feed_.share(), tokens, seconds);
  close_period(before, Event::batch_end, Event::batch_checkpoint);
}

void FitLoop::end_epoch() {
  // Composer learns that an epoch is over by trying to fetch from it.
  hear_requests();
  if (!should_stop()) engine_.fire(Event::before_dataloader);
  reading_ = false;
  notice_skips(state_, *state_.train_data, state_.dataloader_label);
  const Timestamp before = state_.timestamp;
  state_.timestamp.finish_epoch();
  close_period(before, Event::epoch_end, Event::epoch_checkpoint);
}

void FitLoop::end_iteration() {
  in_iteration_ = false;
  const Timestamp before = state_.timestamp;
  // A batch may be longer than an iteration.
  const Time length = *state_.timeline.iteration_length;
  state_.timestamp.iteration = static_cast<int64_t>(before.in(length.unit) / length.value);
  close_period(before, Event::iteration_end, Event::iteration_checkpoint);
}

void FitLoop::close_period(const Timestamp& before, Event end, Event checkpoint) {
  engine_.fire(end);
  evaluation_.run_due(before);
  engine_.fire(checkpoint);
}

void FitLoop::end_fit() {
  notice_skips(state_, *state_.train_data, state_.dataloader_label);
  evaluation_.run_final();
  engine_.fire(Event::fit_end);
  engine_.publish_record();
  fitting_ = false;
  state_.stop_requested = false;
}

void FitLoop::publish(const Timestamp& before) {
  if (!state_.timeline.interval_passed(hparams_.log_interval, before, state_.timestamp)) {
    std::erase_if(state_.record.entries, [](const LogEntry& entry) {
      return entry.level == LogLevel::batch && !entry.is_sample;
    });
  }
  engine_.publish_record();
}

void FitLoop::hear_requests() {
  std::array<int64_t, 2> requests{state_.stop_requested ? 1 : 0, state_.pause_requested ? 1 : 0};
  if (ProcessGroup& group = *state_.process_group; group.size() > 1) {
    group.all_reduce(at::from_blob(requests.data(), {2}, at::kLong), Reduction::max).wait();
  }
  stopping_ = requests[0] != 0;
  pausing_ = requests[1] != 0;
}

void FitLoop::rule_out_tokens() {
  state_.timeline.counts_tokens = false;
  state_.timeline.resolve(state_.timeline.max_duration);
}

bool FitLoop::reached_max_duration() const {
  const Time& end = state_.timeline.max_duration;
  return state_.timestamp.in(end.unit) >= end.value;
}

NamedTensors FitLoop::save_state() const {
  return {{"batch_size", at::scalar_tensor(*hparams_.train_batch_size, at::kLong)},
          {"batches_per_epoch",
           at::scalar_tensor(state_.timeline.batches_per_epoch.value_or(-1), at::kLong)},
          {"in_iteration", at::scalar_tensor(in_iteration_, at::kBool)},
          {"loss", at::scalar_tensor(state_.loss.read(), at::kDouble)}};
}

void FitLoop::restore_state(const NamedTensors& saved) {
  const NamedTensors own = save_state();
  for (const auto& [key, unit] :
       {std::pair{"batch_size", "samples a batch"}, {"batches_per_epoch", "batches an epoch"}}) {
    const auto then = saved_tensor(saved, key).item<int64_t>();
    const auto now = own.at(key).item<int64_t>();
    if (then == now) continue;
    throw ConfigError(
        "the saved run had {} {}, and this one has {}, so its times would not fit; change that "
        "back, or start anew from load_path with load_weights_only",
        then, unit, now);
  }
  in_iteration_ = saved_tensor(saved, "in_iteration").item<bool>();
  state_.loss = saved_tensor(saved, "loss");
  lose_place();
}

}  // namespace composer::detail
