#include <composer/trainer/detail/train_step.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/streams.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/learner_list.h>
#include <composer/trainer/detail/table_learner.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer::detail {
namespace {

/// Pax's default rate is 0, so a file that omits it would train nothing without a word.
void notice_zero_rates(const State& state) {
  for (const Learner& learner : state.learners) {
    const Optimizer& optimizer = learner.optimizer();
    if (optimizer.rates().lr != 0 || !optimizer.grouping().param_groups.empty()) continue;
    state.notice(fmt::format("the learner '{}' has a learning rate of 0, so it learns nothing",
                             learner.role().name));
  }
}

}  // namespace

TrainStep::TrainStep(State& state, Engine& engine, const TrainerHparams& hparams,
                     GradientSync& sync, TableLearner& tables, std::vector<LearnerHparams> learners)
    : state_(state), engine_(engine), hparams_(hparams), sync_(sync), tables_(tables) {
  tables_.check_losses();
  const CountOrAuto size = hparams.device_train_microbatch_size.value_or(CountOrAuto{});
  shrinks_on_demand_ = shrinks_on_demand(hparams);
  const bool fixed = hparams.device_train_microbatch_size && !size.automatic;
  most_microbatch_size_ = fixed ? size.count : std::numeric_limits<int64_t>::max();
  if (state.precision == Precision::amp_fp16) scaler_.emplace(state.device);
  if (state.device.type() == gpu_type() && hparams.fast_paths && hparams.cuda_graphs) {
    graphs_.emplace(state, engine);
  }
  if (learners.empty()) return;
  rules_.emplace(state, sync, tables, std::move(learners));
  passes_.emplace(state, rules_->learners());
}

void TrainStep::start() {
  tables_.check_unchanged();
  // Surgery may have changed the parameters.
  sync_.adopt();
  if (rules_) {
    passes_.emplace(state_, rules_->learners()).notice_unclaimed(state_);
    notice_zero_rates(state_);
    if (!tables_.collections().empty() &&
        std::ranges::any_of(rules_->learners(), clips<LearnerHparams>)) {
      state_.notice("the learners' clipping leaves out the embedding tables");
    }
  }
  for (Learner& learner : state_.learners) learner.adopt(state_.model->network(), state_.shards);
  if (state_.device.type() == gpu_type()) {
    translate_torch_errors([&] {
      release_gpu_memory(state_.device);
      reserve_workspaces(state_.device);
    });
  }
  if (graphs_) graphs_->start();
  if (hparams_.compute_training_metrics) scoreboard_ = Scoreboard(state_.model->metrics());
  const int64_t size =
      microbatch_size(divide_up(*hparams_.train_batch_size, state_.data_group().size()));
  if (shrinks_on_demand_ && most_microbatch_size_ < *hparams_.train_batch_size) {
    state_.notice(
        fmt::format("keeping the microbatches of {} that were found to fit; to change them, give a "
                    "size in place of auto",
                    most_microbatch_size_));
  }
  if (begins_its_log(state_)) state_.log("trainer/device_train_microbatch_size", size);
  if (size < *hparams_.train_batch_size && state_.model->loss_couples_samples()) {
    state_.notice(
        "this model's loss compares samples, so microbatches and ranks change its result");
  }
}

void TrainStep::run(bool idle) {
  idle_ = idle;
  const at::AutoGradMode enable_grad(true);
  engine_.fire(Event::before_train_batch);
  std::optional<BackwardPasses::Freeze> unclaimed;
  if (rules_) {
    unclaimed.emplace(*passes_);
    rules_->start_batch();
  }
  repeating_ = false;
  engine_.compute_gradients([this] {
    compute_gradients_within_memory();
    repeating_ = true;
  });
  const at::Tensor overflowed = unscale_gradients();
  // Rules and tables skip on the host, so it must wait for the flag. An optimizer can do without.
  const bool waits = overflowed.defined() && (rules_ || !tables_.collections().empty());
  const bool finite = !waits || !overflowed.item<bool>();
  const bool skipped = rules_ && rules_->screen(/*overflowed=*/!finite);
  engine_.fire(Event::after_train_batch);
  if (finite) {
    if (rules_) rules_->regularise();
    apply_gradients(waits ? at::Tensor() : overflowed);
  }
  sync_.finish_update();
  if (finite && !skipped) {
    tables_.apply_gradients();
  } else {
    tables_.clear_gradients();
  }
}

void TrainStep::apply_gradients(const at::Tensor& skip) {
  if (graphs_ && graphs_->replay_update(skip)) return;
  for (Learner& learner : state_.learners) learner.apply_gradients(skip);
}

void TrainStep::compute_gradients_within_memory() {
  Batch batch = state_.batch;
  const auto drop_copy = c10::make_scope_exit([&] { buffers_.reset(); });
  // The first gradients may have been used to move the weights.
  if (repeating_) sync_.finish_update();
  // It runs no pass, but receives the buffers of one that does.
  if (idle_) keep_buffers();
  while (const TooLarge too_large = compute_gradients(batch)) {
    state_.batch = batch;
    if (buffers_) buffers_->restore();
    const bool had_graphs = make_room();
    // CUDA's libraries cannot use what the allocator has cached.
    if (state_.device.type() == gpu_type()) release_gpu_memory(state_.device);
    if (had_graphs) continue;
    most_microbatch_size_ = divide_up(*too_large, 2);
    state_.log("trainer/device_train_microbatch_size", most_microbatch_size_);
    state_.notice(fmt::format("out of memory; trying microbatches of {}", most_microbatch_size_));
  }
  state_.batch = std::move(batch);
  if (repeating_ && buffers_) buffers_->restore();
}

void TrainStep::keep_buffers() {
  const bool may_undo = shrinks_on_demand_ || repeating_ || (graphs_ && graphs_->holds_memory());
  if (may_undo && !buffers_) buffers_.emplace(state_.model->network());
}

TooLarge TrainStep::compute_gradients(const Batch& batch) {
  for (Learner& learner : state_.learners) learner.clear_gradients();
  tables_.clear_gradients();
  scoreboard_.clear();
  sync_.start_batch();

  const int64_t samples = batch.samples();
  if (samples == 0) throw Error("an algorithm left the batch with no samples");
  const int64_t size = microbatch_size(samples);
  std::vector<Batch> pieces;
  for (int64_t begin = 0; begin < samples && size < samples; begin += size) {
    pieces.push_back(batch.slice(begin, begin + size));
  }
  auto microbatches = pieces.empty() ? std::span(&batch, 1) : std::span<const Batch>(pieces);
  if (idle_) microbatches = {};

  BatchLoss loss(state_, microbatches);
  const TooLarge too_large = sync_.finish_batch(run_microbatches(microbatches, loss));
  if (!too_large && !repeating_) {
    loss.report(state_);
    if (scores_batch()) scoreboard_.merge_ranks(state_);
    scoreboard_.log(state_, hparams_.train_dataloader_label);
  }
  return too_large;
}

TooLarge TrainStep::run_microbatches(std::span<const Batch> microbatches, BatchLoss& loss) {
  try {
    translate_torch_errors([&] {
      for (size_t i = 0; i < microbatches.size(); ++i) {
        // Unsplit, the batch is in the state already.
        if (microbatches.size() > 1) state_.batch = microbatches[i];
        sync_.start_pass(/*last=*/i + 1 == microbatches.size());
        if (graphs_ && microbatches.size() > 1) graphs_->decline("it is cut into microbatches");
        // A replay would overwrite the first gradients, which an algorithm may have kept.
        if (graphs_ && microbatches.size() == 1 && !repeating_) {
          run_with_graphs(loss);
        } else {
          run_microbatch(i, loss);
        }
        sync_.finish_pass();
      }
    });
    return std::nullopt;
  } catch (const OutOfMemoryError& error) {
    const int64_t size = microbatches.front().samples();
    state_.outputs = {};
    state_.loss_terms.clear();
    if (graphs_ && graphs_->holds_memory() && buffers_) return size;
    if (size == 1) {
      throw OutOfMemoryError(
          "{}; even one sample is too much, so allow more memory, or use recompute or a higher "
          "stage of sharding",
          error.what());
    }
    if (shrinks_on_demand_) return size;
    throw OutOfMemoryError("{}; set device_train_microbatch_size below {}, or to auto",
                           error.what(), size);
  }
}

template <class Action>
void TrainStep::run_model(const Action& action) {
  const Autocast autocast(state_);
  try {
    translate_torch_errors(action);
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const Error& error) {
    if (engine_.reshapes().empty()) throw;
    std::throw_with_nested(Error("{}\n{}; the model must take that, or the algorithm must go",
                                 error.what(), fmt::join(engine_.reshapes(), ", and ")));
  }
}

template <class Fire>
void TrainStep::forward_and_backward(size_t microbatch, BatchLoss& loss, const Fire& fire) {
  // They hold the nodes that accumulate gradients, which belong to the stream of their pass.
  state_.outputs = {};
  state_.loss_terms.clear();

  fire(Event::before_forward);
  run_model([&] { state_.outputs = state_.model->forward(state_.batch); });
  fire(Event::after_forward);

  fire(Event::before_loss);
  run_model([&] { state_.loss_terms = state_.model->loss(state_.outputs, state_.batch); });
  fire(Event::after_loss);

  fire(Event::before_backward);
  backward(microbatch, loss);
  fire(Event::after_backward);
}

void TrainStep::run_microbatch(size_t microbatch, BatchLoss& loss) {
  keep_buffers();
  seed_default_generator(state_.device, state_.random_key("forward").with(microbatch));
  forward_and_backward(microbatch, loss, [&](Event event) {
    engine_.fire(event);
    if (event == Event::after_forward && scores_batch()) {
      scoreboard_.add(state_.outputs, state_.batch);
    }
  });
}

void TrainStep::run_with_graphs(BatchLoss& loss) {
  if (!graphs_->allows_batch()) return run_microbatch(0, loss);
  // Scoring needs memory even after a replay.
  if (shrinks_on_demand_ && hparams_.compute_training_metrics && scores_batch()) keep_buffers();
  const auto eagerly = [&] {
    keep_buffers();
    forward_and_backward(0, loss, [&](Event event) { engine_.fire(event); });
  };
  const auto for_capture = [&] {
    BatchLoss unreported(state_, std::span(&state_.batch, 1));
    forward_and_backward(0, unreported, [&](Event event) { engine_.run_algorithms(event); });
  };
  const RandomKey draws = state_.random_key("forward").with(size_t{0});
  if (graphs_->run_passes({eagerly, for_capture, draws})) loss.add(0, state_.loss_terms);
  if (scores_batch()) scoreboard_.add(state_.outputs, state_.batch);
}

void TrainStep::backward(size_t microbatch, BatchLoss& loss) {
  const NamedTensors& terms = state_.loss_terms;
  const at::Tensor total = loss.add(microbatch, terms);
  const auto objective = [&](const std::string& name) {
    const at::Tensor part =
        name == "total" ? total : loss.weighted(microbatch, name, terms.at(name));
    return scaler_ ? scaler_->scale(part) : at::Tensor(part);
  };
  if (passes_) return passes_->run(terms, objective, sync_);
  if (!total.requires_grad()) {
    throw Error("the loss depends on no trainable parameter, so there is nothing to train");
  }
  objective("total").backward();
}

at::Tensor TrainStep::unscale_gradients() {
  if (!scaler_) return {};
  const at::NoGradGuard no_grad;
  // A lookup is where its ids are, which may be the CPU in a run on a GPU.
  const std::vector<at::Tensor> of_tables = tables_.gradients();
  std::vector<at::Tensor> gradients = of_tables;
  for (at::Tensor& gradient : gradients) gradient = gradient.to(state_.device);
  for (Learner& learner : state_.learners) {
    std::ranges::move(learner.gradients(), std::back_inserter(gradients));
  }
  at::Tensor overflowed = scaler_->unscale(gradients, *state_.process_group);
  for (size_t i = 0; i < of_tables.size(); ++i) of_tables[i].copy_(gradients[i]);
  return overflowed;
}

bool TrainStep::scores_batch() const {
  if (repeating_) return false;
  Timestamp after = state_.timestamp;
  after.finish_batch(0, 0, 0);
  const Timeline& timeline = state_.timeline;
  return timeline.interval_passed(hparams_.training_metrics_interval, state_.timestamp, after) ||
         timeline.max_duration == Time{static_cast<double>(after.batch), TimeUnit::batch};
}

int64_t TrainStep::microbatch_size(int64_t samples) const {
  const int64_t parts = hparams_.grad_accum.automatic ? 1 : hparams_.grad_accum.count;
  return std::min(divide_up(samples, parts), most_microbatch_size_);
}

NamedTensors TrainStep::save_state() const {
  NamedTensors saved = scaler_ ? scaler_->save_state() : NamedTensors();
  if (shrinks_on_demand_) {
    saved["most_microbatch_size"] = at::scalar_tensor(most_microbatch_size_, at::kLong);
  }
  return saved;
}

// The saving run may have had another precision or microbatch setting.
void TrainStep::restore_state(const NamedTensors& saved) {
  if (scaler_ && saved.contains("scale")) scaler_->restore_state(saved);
  if (shrinks_on_demand_ && saved.contains("most_microbatch_size")) {
    most_microbatch_size_ = saved.at("most_microbatch_size").item<int64_t>();
  }
}

}  // namespace composer::detail
