#include <composer/trainer/detail/step_graphs.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include <composer/base/error.h>
#include <composer/core/detail/batch_tensors.h>
#include <composer/embedding/collection.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/trainer/detail/forward_context.h>
#include <composer/trainer/detail/host_watch.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer::detail {
namespace {

/// A graph keeps the memory of its passes, and an odd batch or an evaluation needs as much again.
constexpr double room_in_passes = 2.5;

/// LibTorch allows a process one capture at a time.
std::mutex one_capture;

bool is_plain(const Batch::Field& field, at::Device device) {
  const bool dense = std::holds_alternative<at::Tensor>(field.value) ||
                     std::holds_alternative<ClassTargets>(field.value);
  const at::Tensor& data = data_of(field.value);
  return dense && data.layout() == at::kStrided && data.device() == device && !data.requires_grad();
}

void add_field(const Batch::Field& field, Fingerprint& print) {
  print.add(static_cast<int64_t>(std::hash<std::string>()(field.name)));
  print.add_layout(data_of(field.value));
  const auto* targets = std::get_if<ClassTargets>(&field.value);
  if (targets == nullptr) return;
  print.add(std::bit_cast<int64_t>(targets->smoothing));
  for (const auto& [labels, share] : targets->mixed) {
    print.add_layout(labels);
    print.add(std::bit_cast<int64_t>(share));
  }
}

}  // namespace

StepGraphs::StepGraphs(State& state, const Engine& engine)
    : state_(state), engine_(engine), stream_(state.device), update_stream_(state.device) {}

void StepGraphs::start() {
  forget();
  has_given_up_ = false;
  timing_ = update_timing_ = {};
  torch::nn::Module& network = state_.model->network();
  modules_ = network.modules();
  parameters_ = network.parameters();
  buffers_ = network.buffers();
  std::erase_if(parameters_, [](const at::Tensor& parameter) { return !parameter.defined(); });

  if (state_.process_group->size() > 1) return give_up("the run has several ranks");
  if (!embedding_collections(network).empty()) return give_up("the model has embedding tables");
  if (!state_.model->capturable()) give_up("the model is not declared capturable");
}

void StepGraphs::forget() {
  passes_.reset();
  update_.reset();
  replayed_passes_ = false;
}

bool StepGraphs::make_room() {
  if (!holds_memory()) return false;
  give_up("the GPU has run out of memory beside it");
  return true;
}

void StepGraphs::decline(std::string_view reason) {
  if (has_given_up_ || reasons_.contains(reason)) return;
  reasons_.emplace(reason);
  state_.notice(fmt::format("batch {} runs without a CUDA graph, because {}; so may later ones",
                            state_.timestamp.batch + 1, reason));
}

void StepGraphs::give_up(std::string_view reason) {
  forget();
  if (!std::exchange(has_given_up_, true) && reasons_.emplace(reason).second) {
    state_.notice(fmt::format("training runs without a CUDA graph, because {}", reason));
  }
}

bool StepGraphs::allows_batch() {
  if (has_given_up_) return false;
  if (const auto plugin = engine_.uncapturable_plugin()) {
    // A monitor that looks at one batch now and then is not worth a word.
    constexpr int refusals_to_tell = 3;
    if (++refusals_ >= refusals_to_tell) decline(fmt::format("{} is not capturable", *plugin));
    return false;
  }
  refusals_ = 0;
  for (const Batch::Field& field : state_.batch.fields()) {
    if (is_plain(field, state_.device)) continue;
    decline(fmt::format("its field '{}' is no dense tensor on the GPU", field.name));
    return false;
  }
  return true;
}

Fingerprint StepGraphs::fingerprint_passes(const Batch& batch) const {
  Fingerprint print;
  print.add(static_cast<int64_t>(state_.precision));
  for (const Batch::Field& field : batch.fields()) add_field(field, print);
  for (const auto& module : modules_) print.add(module->is_training() ? 1 : 0);
  for (const at::Tensor& parameter : parameters_) print.add_address(parameter);
  for (const at::Tensor& buffer : buffers_) print.add_address(buffer);
  return print;
}

bool StepGraphs::run_passes(const Passes& passes) {
  seed_default_generator(state_.device, passes.draws);
  const Fingerprint step = fingerprint_passes(state_.batch);
  replayed_passes_ = false;
  if (passes_ && step == passes_fingerprint_) {
    timing_.note_hit();
    if (!passes_are_checked_) {
      check_passes(passes);
      return false;
    }
    passes_->replay(state_);
    passes_->publish(state_);
    return replayed_passes_ = true;
  }

  if (timing_.is_due(step)) {
    capture_passes(passes, step);
  } else {
    if (timing_.is_unsteady()) decline("its shapes or its mixing of labels keep changing");
    passes.eagerly();
  }
  return false;
}

/// The batch trains eagerly on the stream of the capture, so that libraries set up for that first.
void StepGraphs::capture_passes(const Passes& passes, const Fingerprint& step) {
  forget();
  release_gpu_memory(state_.device);
  detour(*stream_, [&] { reserve_workspaces(state_.device); });
  const int64_t cached_before = cached_gpu_bytes(state_.device);
  // cuDNN chooses its kernels by alignment too, and the graph will read a copy.
  const Batch batch =
      map_tensors(state_.batch, [](const at::Tensor& data) { return data.clone(); });
  const Batch original = std::exchange(state_.batch, batch);
  std::optional<std::string> host_work;
  detour(*stream_, [&] { host_work = find_host_work(passes.eagerly); });
  if (host_work) return give_up("the model " + *host_work);
  if (fingerprint_passes(original) != step) return give_up("the model replaces tensors of its own");

  const auto needed = static_cast<double>(cached_gpu_bytes(state_.device) - cached_before);
  if (static_cast<double>(release_gpu_memory(state_.device)) < room_in_passes * needed) {
    return decline("that would leave the GPU too little memory");
  }
  passes_fingerprint_ = step;
  passes_are_checked_ = false;
  try_capture(*stream_, [&] { passes_.emplace(state_, batch, parameters_, passes.for_capture); });
}

/// No replay counts until one has matched the eager passes, on another batch than the capture's.
void StepGraphs::check_passes(const Passes& passes) {
  const BufferSnapshot buffers(state_.model->network());
  passes_->replay(state_);
  buffers.restore();
  seed_default_generator(state_.device, passes.draws);
  passes.eagerly();
  const PassGraph::Verdict verdict = passes_->compare(state_);
  // After an overflow of the loss scale, the next batch is tried.
  passes_are_checked_ = verdict == PassGraph::Verdict::same;
  if (verdict == PassGraph::Verdict::different) give_up("a trial replay gave other results");
}

bool StepGraphs::replay_update(const at::Tensor& skip) {
  // Other gradients are new tensors each time.
  if (!std::exchange(replayed_passes_, false)) return false;
  // The learners' rules may have skipped the step.
  const auto has_gradient = [](const at::Tensor& parameter) { return parameter.grad().defined(); };
  if (std::ranges::none_of(parameters_, has_gradient)) return false;
  Fingerprint step;
  step.add_address(skip);
  for (Learner& learner : state_.learners) {
    if (!learner.updates_on_device()) return false;
    learner.send_rates();
    learner.for_each_operand([&](const at::Tensor& operand) { step.add_address(operand); });
  }

  if (update_ && step == update_fingerprint_) {
    update_timing_.note_hit();
  } else {
    // An eager update with the same operands comes first, and leaves nothing to allocate.
    if (!update_timing_.is_due(step)) return false;
    const auto update = [&] {
      for (Learner& learner : state_.learners) learner.apply_gradients(skip);
    };
    if (!try_capture(*update_stream_, [&] { update_ = gpu_runtime().capture(update); }))
      return false;
    update_fingerprint_ = step;
  }
  update_->replay();
  return true;
}

bool StepGraphs::try_capture(const c10::Stream& stream, const std::function<void()>& capture) {
  const std::scoped_lock lock(one_capture);
  try {
    translate_torch_errors([&] { detour(stream, capture); });
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    give_up(fmt::format("capturing failed: {}", message.substr(0, message.find('\n'))));
    return false;
  }
}

}  // namespace composer::detail
