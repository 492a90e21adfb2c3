#include <composer/core/learner.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/SmallVector.h>
#include <fmt/ranges.h>
#include <torch/utils.h>

#include <composer/base/error.h>
#include <composer/core/detail/parameter_groups.h>

namespace composer {
namespace {

template <class Groups, class Visit>
void for_each_parameter(Groups& groups, Visit visit) {
  for (auto& group : groups) std::ranges::for_each(group.parameters, visit);
}

// Whether there is a gradient to apply. A sparse one is made dense.
bool has_dense_gradient(const Parameter& parameter) {
  if (!parameter.value.requires_grad()) return false;
  at::Tensor& gradient = parameter.value.mutable_grad();
  if (!gradient.defined()) return false;
  if (gradient.layout() != at::kStrided) gradient = gradient.to_dense();
  return true;
}

bool is_stored_like(const at::Tensor& moment, const at::Tensor& value) {
  return moment.dtype() == value.dtype() && moment.device() == value.device() &&
         (moment.strides() == value.strides() || !value.is_non_overlapping_and_dense());
}

at::Tensor stored_like(const at::Tensor& moment, const at::Tensor& value) {
  return at::empty_like(value).copy_(moment);
}

// Creates the moments, or lets them follow a parameter that was moved, converted or resized.
void prepare_moments(Parameter& parameter, const Optimizer& optimizer) {
  auto& [name, value, moments, steps, device_steps, shard] = parameter;
  if (!moments.empty() && moments.front().sizes() != value.sizes()) steps = 0;
  if (steps == 0) {
    device_steps.reset();
    moments.resize(optimizer.moment_names().size());
    for (at::Tensor& moment : moments) moment = at::zeros_like(value);
  }
  for (at::Tensor& moment : moments) {
    if (!is_stored_like(moment, value)) moment = stored_like(moment, value);
  }
}

int64_t steps_of(const Parameter& parameter) {
  return parameter.device_steps.defined() ? parameter.device_steps.item<int64_t>()
                                          : parameter.steps;
}

void count_on_host(Parameter& parameter) {
  parameter.steps = steps_of(parameter) + 1;
  parameter.device_steps.reset();
}

void count_on_device(std::span<Parameter* const> parameters, const at::Tensor& skip) {
  std::vector<at::Tensor> counts;
  for (Parameter* parameter : parameters) {
    at::Tensor& count = parameter->device_steps;
    if (!count.defined() || count.device() != parameter->value.device()) {
      count = at::scalar_tensor(steps_of(*parameter), parameter->value.options());
    }
    // From here on, it only says that there are moments.
    parameter->steps = 1;
    counts.push_back(count);
  }
  if (skip.defined()) {
    at::_foreach_add_(counts, 1 - skip);
  } else {
    at::_foreach_add_(counts, 1);
  }
}

// Autograd sees to that, but a plugin may have replaced the gradient.
void lay_out_gradient(const Parameter& parameter) {
  const at::Tensor& value = parameter.value;
  for (int64_t dim = 0; dim < value.dim(); ++dim) {
    if (value.size(dim) > 1 && value.grad().stride(dim) != value.stride(dim)) {
      value.mutable_grad() = stored_like(value.grad(), value);
    }
  }
}

std::string key_of(const Parameter& parameter, std::string_view part) {
  return fmt::format("{}/{}", parameter.name, part);
}

void restore(Parameter& parameter, const NamedTensors& saved, const Optimizer& optimizer) {
  parameter.steps = saved_tensor(saved, key_of(parameter, "steps")).item<int64_t>();
  parameter.device_steps.reset();
  parameter.moments.clear();
  if (parameter.steps == 0) return;
  for (const std::string& name : optimizer.moment_names()) {
    const std::string key = key_of(parameter, name);
    const at::Tensor& moment = saved_tensor(saved, key);
    if (moment.sizes() != parameter.value.sizes()) {
      throw DataError("'{}' was saved with shape {}, but its parameter has shape {}", key,
                      moment.sizes(), parameter.value.sizes());
    }
    parameter.moments.push_back(stored_like(moment, parameter.value));
  }
}

}  // namespace

Learner::Learner(std::shared_ptr<const Optimizer> optimizer,
                 std::vector<std::shared_ptr<Scheduler>> schedulers, LearnerRole role)
    : optimizer_(std::move(optimizer)), schedulers_(std::move(schedulers)), role_(std::move(role)) {
  if (!optimizer_ || std::ranges::count(schedulers_, nullptr) > 0) {
    throw ConfigError("a learner was given a null pointer as its optimizer or as a scheduler");
  }
}

void Learner::adopt(const torch::nn::Module& network, const Shards& shards) {
  std::unordered_map<const c10::TensorImpl*, const Parameter*> known;
  for_each_parameter(groups_, [&](const Parameter& parameter) {
    known[parameter.value.unsafeGetTensorImpl()] = &parameter;
  });
  std::vector<ParameterGroup> groups = detail::group_parameters(network, *optimizer_, role_);
  for_each_parameter(groups, [&](Parameter& parameter) {
    parameter.value = at::Tensor(shards.trained_part(parameter.value));
    if (const Shard* shard = shards.find(parameter.value)) parameter.shard = *shard;
    const auto found = known.find(parameter.value.unsafeGetTensorImpl());
    if (found == known.end()) return;
    parameter.moments = found->second->moments;
    parameter.steps = found->second->steps;
    parameter.device_steps = found->second->device_steps;
  });
  groups_ = std::move(groups);
  sent_rates_.assign(groups_.size(), {});
  for (auto& [rates, parameters] : groups_) rates.lr = rates.initial_lr * multiplier_;
}

void Learner::schedule(const Timestamp& now, const Timeline& timeline) {
  multiplier_ = 1;
  for (const auto& scheduler : schedulers_) multiplier_ *= scheduler->multiplier(now, timeline);
  for (auto& [rates, parameters] : groups_) rates.lr = rates.initial_lr * multiplier_;
}

std::vector<at::Tensor> Learner::parameters_with_gradients() {
  std::vector<at::Tensor> parameters;
  for_each_parameter(groups_, [&](const Parameter& parameter) {
    if (has_dense_gradient(parameter)) parameters.push_back(parameter.value);
  });
  return parameters;
}

std::vector<at::Tensor> Learner::gradients() {
  std::vector<at::Tensor> gradients = parameters_with_gradients();
  for (at::Tensor& tensor : gradients) tensor = at::Tensor(tensor.grad());
  return gradients;
}

void Learner::clear_gradients() {
  for_each_parameter(groups_,
                     [](const Parameter& parameter) { parameter.value.mutable_grad().reset(); });
}

void Learner::apply_gradients(const at::Tensor& skip) {
  if (skip.defined() && !updates_on_device() && skip.item<bool>()) return;
  const torch::NoGradGuard no_grad;
  for (size_t i = 0; i < groups_.size(); ++i) {
    c10::SmallVector<Parameter*, 64> ready;
    for (Parameter& parameter : groups_[i].parameters) {
      if (!has_dense_gradient(parameter)) continue;
      prepare_moments(parameter, *optimizer_);
      ready.push_back(&parameter);
    }
    if (ready.empty()) continue;
    if (updates_on_device(groups_[i])) {
      for (const Parameter* parameter : ready) lay_out_gradient(*parameter);
      count_on_device(ready, skip);
      optimizer_->update_on_device(ready, groups_[i].rates, {send_rate(i), skip});
    } else {
      for (Parameter* parameter : ready) count_on_host(*parameter);
      optimizer_->update(ready, groups_[i].rates);
    }
  }
}

bool Learner::updates_on_device(const ParameterGroup& group) const {
  const at::Device device = group.parameters.front().value.device();
  const auto fits = [&](const Parameter& parameter) {
    const at::Tensor& value = parameter.value;
    return value.device() == device && value.scalar_type() == at::kFloat &&
           value.is_non_overlapping_and_dense();
  };
  return !device.is_cpu() && optimizer_->updates_on_device(group.rates) &&
         std::ranges::all_of(group.parameters, fits);
}

bool Learner::updates_on_device() const {
  return std::ranges::all_of(groups_, [&](const auto& group) { return updates_on_device(group); });
}

const at::Tensor& Learner::send_rate(size_t group) {
  auto& [tensor, value] = sent_rates_[group];
  const double lr = groups_[group].rates.lr;
  const at::Tensor& parameter = groups_[group].parameters.front().value;
  if (!tensor.defined() || tensor.device() != parameter.device()) {
    tensor = at::scalar_tensor(lr, parameter.options());
  } else if (value != lr) {
    tensor.fill_(lr);
  }
  value = lr;
  return tensor;
}

void Learner::send_rates() {
  for (size_t i = 0; i < groups_.size(); ++i) send_rate(i);
}

void Learner::for_each_operand(const std::function<void(const at::Tensor&)>& visit) const {
  for (const SentRate& rate : sent_rates_) visit(rate.tensor);
  for_each_parameter(groups_, [&](const Parameter& parameter) {
    visit(parameter.value);
    visit(parameter.value.grad());
    visit(parameter.device_steps);
    for (const at::Tensor& moment : parameter.moments) visit(moment);
  });
}

NamedTensors Learner::save_state() const {
  const std::vector<std::string> names = optimizer_->moment_names();
  NamedTensors saved;
  for_each_parameter(groups_, [&](const Parameter& parameter) {
    const int64_t steps = steps_of(parameter);
    saved[key_of(parameter, "steps")] = at::scalar_tensor(steps, at::kLong);
    // A GPU may have skipped every update so far.
    if (steps == 0) return;
    for (size_t i = 0; i < parameter.moments.size(); ++i) {
      saved[key_of(parameter, names[i])] = parameter.moments[i];
    }
  });
  return saved;
}

void Learner::restore_state(const NamedTensors& saved) {
  const torch::NoGradGuard no_grad;
  // A state that does not fit leaves the present one whole.
  std::vector<ParameterGroup> groups = groups_;
  for_each_parameter(groups, [&](Parameter& parameter) { restore(parameter, saved, *optimizer_); });
  groups_ = std::move(groups);
}

}  // namespace composer
