#include <composer/run/detail/tuning/pass_recorder.h>

#include <algorithm>
#include <utility>

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>
#include <torch/utils.h>

#include <composer/core/state.h>
#include <composer/kernels/allocator.h>
#include <composer/kernels/detail/device_instant.h>

namespace composer::detail {
namespace {

// An algorithm such as SAM runs the passes more than once.
void raise(double& most, double value) { most = std::max(most, value); }

}  // namespace

void PassRecorder::watch(std::vector<nn::Segment> segments,
                         const std::vector<at::Tensor>& weights) {
  using torch::autograd::variable_list;
  segments_ = std::move(segments);
  weight_count_ = weights.size();
  for (int i = 0; i < std::ssize(weights); ++i) {
    if (!weights[i].requires_grad()) continue;
    const auto hook = [this, i, bytes = counted_bytes(weights[i].nbytes())](
                          const variable_list& outputs, const variable_list& /*inputs*/) {
      note_gradient(i, bytes);
      return outputs;
    };
    accumulators_.push_back(torch::autograd::impl::gradient_edge(weights[i]));
    accumulators_.back().function->add_post_hook(
        std::make_unique<torch::autograd::utils::LambdaPostHook>(hook));
  }
}

void PassRecorder::prepare(int64_t samples, bool recompute) {
  samples_ = samples;
  wrappers_.clear();
  for (int i = 0; i < std::ssize(segments_); ++i) {
    nn::Slot& slot = *segments_[i].slot;
    if (recompute) wrappers_.push_back(nn::recompute(slot));
    slot.wrap(wrappers_.emplace_back(std::make_shared<const nn::Slot::Wrapper>(
        [this, i](const at::Tensor& input, const nn::SideInputs& side, const nn::Slot::Call& call) {
          enter_stretch(i + 1);
          return call(input, side);
        })));
  }
}

void PassRecorder::on(Event event, State& state) {
  switch (event) {
    case Event::before_dataloader:
      begin_step(state);
      break;
    case Event::after_dataloader:
      cut_batch(state);
      break;
    case Event::before_train_batch:
      base_bytes_ = memory_.in_use();
      first_pass_bytes_.reset();
      lap();
      break;
    case Event::before_forward:
      begin_forward();
      break;
    case Event::before_backward:
      enter_stretch(static_cast<int>(segments_.size()));
      end_stretch();
      break;
    case Event::after_backward:
      probe_.backward_seconds += lap();
      break;
    case Event::after_train_batch:
      time_accumulation(state);
      break;
    case Event::batch_end:
      probe_.update_seconds += lap();
      probe_.update_bytes = take_peak();
      finished_ = probe_;
      break;
    default:
      break;
  }
}

void PassRecorder::begin_step(State& state) {
  for (Learner& learner : state.learners) learner.clear_gradients();
  state.batch = {};
  state.outputs = {};
  state.loss_terms.clear();
  idle_bytes_ = memory_.in_use();

  const std::vector<double> by_stretch(segments_.size() + 1);
  probe_ = {.threads = at::get_num_threads(),
            .samples = samples_,
            .kept = {by_stretch, by_stretch, std::vector<double>(weight_count_)},
            .forward_seconds = by_stretch};
  lap();
}

void PassRecorder::cut_batch(State& state) {
  const int64_t loaded = state.batch.samples();
  probe_.loading_seconds_per_sample = lap() / loaded;
  double bytes = 0;
  for (const Batch::Field& field : state.batch.fields()) bytes += data_of(field.value).nbytes();
  bytes_per_sample_ = bytes / loaded;
  probe_.samples = std::min(samples_, loaded);
  state.batch = state.batch.slice(0, probe_.samples);
}

void PassRecorder::begin_forward() {
  if (!first_pass_bytes_) first_pass_bytes_ = memory_.in_use();
  carried_bytes_ = std::max<int64_t>(memory_.in_use() - *first_pass_bytes_, 0);
  stretch_ = 0;
  gradient_bytes_ = 0;
  probe_.kept.backward_order.clear();
  memory_.restart_peak();
}

void PassRecorder::enter_stretch(int stretch) {
  // A segment may be skipped, or called again.
  while (stretch_ < stretch) {
    end_stretch();
    raise(probe_.kept.start[++stretch_], memory_.in_use() - base_bytes_ - carried_bytes_);
  }
}

void PassRecorder::end_stretch() {
  raise(probe_.kept.forward_peak[stretch_], take_peak());
  probe_.forward_seconds[stretch_] += lap();
}

void PassRecorder::note_gradient(int weight, int64_t bytes) {
  raise(probe_.kept.backward_peak[weight], take_peak());
  probe_.kept.backward_order.push_back(weight);
  gradient_bytes_ += bytes;
}

void PassRecorder::time_accumulation(State& state) {
  const torch::NoGradGuard no_grad;
  const std::vector<at::Tensor> parameters = state.parameters_with_gradients();
  probe_.update_seconds += lap();
  for (const at::Tensor& parameter : parameters) parameter.grad().add_(parameter, /*alpha=*/0);
  probe_.accumulate_seconds = lap();
}

double PassRecorder::lap() {
  DeviceInstant(memory_.device()).wait();
  return watch_.lap();
}

double PassRecorder::take_peak() const {
  return static_cast<double>(memory_.restart_peak() - base_bytes_ - carried_bytes_ -
                             gradient_bytes_);
}

}  // namespace composer::detail
