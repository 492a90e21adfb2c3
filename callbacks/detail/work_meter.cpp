#include <composer/callbacks/detail/work_meter.h>

#include <composer/base/share.h>
#include <composer/trainer/detail/mesh.h>

namespace composer::detail {
namespace {

// Algorithms may freeze or drop layers, and shapes may never repeat.
constexpr int64_t batches_between_counts = 100;

std::vector<int64_t> shapes_of(const Batch& batch) {
  std::vector<int64_t> all;
  for (const Batch::Field& field : batch.fields()) {
    const auto sizes = data_of(field.value).sizes();
    all.insert(all.end(), sizes.begin(), sizes.end());
  }
  return all;
}

}  // namespace

void WorkMeter::on(Event event, const State& state) {
  if (event == Event::after_forward || event == Event::before_loss) return;
  if (event == Event::after_loss && counter_) {
    // On a mesh, the other ranks with these samples do as much again.
    batch_flops_ += flops_by_shape_[shape_] = counter_->total() * sample_copies(state);
  }
  counter_.reset();
  if (event == Event::batch_start && state.timestamp.batch % batches_between_counts == 0) {
    flops_by_shape_.clear();
  }
  if (event == Event::batch_start) {
    batch_flops_ = 0;
    saw_forward_ = false;
    samples_before_batch_ = state.timestamp.sample;
  }
  if (event == Event::before_forward) start_microbatch(state);
  if (event == Event::batch_end) finish_batch(state);
}

void WorkMeter::finish_batch(const State& state) {
  // A CUDA graph fires no before_forward.
  if (!saw_forward_) batch_flops_ = known_flops(state).value_or(0);
  const Share own = share_of(state.timestamp.sample - samples_before_batch_,
                             state.data_group().rank(), state.data_group().size());
  if (own.size() > 0) flops_ += batch_flops_ * (static_cast<double>(own.total) / own.size());
}

std::optional<double> WorkMeter::known_flops(const State& state) const {
  if (const auto declared = state.model->flops(state.batch)) return declared;
  const auto known = flops_by_shape_.find(shapes_of(state.batch));
  return known == flops_by_shape_.end() ? std::nullopt : std::optional(known->second);
}

void WorkMeter::start_microbatch(const State& state) {
  saw_forward_ = true;
  if (const auto known = known_flops(state)) {
    batch_flops_ += *known;
  } else {
    shape_ = shapes_of(state.batch);
    counter_.emplace();
  }
}

}  // namespace composer::detail
