#include <composer/callbacks/optimizer_monitor.h>

#include <string>
#include <vector>

#include <fmt/format.h>

#include <composer/callbacks/detail/parameters.h>

namespace composer {
namespace {

/// The running average of the gradient. Undefined if the optimizer keeps none.
at::Tensor first_moment(const Optimizer& optimizer, const Parameter& parameter) {
  const std::vector<std::string> names = optimizer.moment_names();
  for (size_t i = 0; i < parameter.moments.size(); ++i) {
    if (names[i] == "exp_avg" || names[i] == "momentum_buffer") return parameter.moments[i];
  }
  return {};
}

}  // namespace

void OptimizerMonitor::on(Event event, State& state) {
  const auto is_logged = [&](int64_t batch) { return batch % hparams().batch_log_interval == 0; };
  if (event == Event::after_train_batch && hparams().log_optimizer_metrics &&
      is_logged(state.timestamp.batch + 1)) {
    detail::for_each_trained(state, [&](const Learner& /*learner*/, const Parameter& parameter) {
      before_update_[parameter.name] = parameter.value.detach().clone();
    });
  }
  if (event == Event::batch_end && is_logged(state.timestamp.batch)) {
    log_norms(state);
    before_update_.clear();
  }
}

void OptimizerMonitor::log_norms(State& state) const {
  detail::Norms tensors;
  std::vector<std::string> keys;
  std::vector<int64_t> gradients;
  detail::for_each_trained(state, [&](const Learner& learner, const Parameter& parameter) {
    const auto add = [&](std::string_view part, const at::Tensor& tensor) {
      keys.push_back(fmt::format("l2_norm/{}/{}", part, parameter.name));
      return tensors.add(parameter.value, tensor);
    };
    gradients.push_back(add("grad", parameter.value.grad()));
    const auto before = before_update_.find(parameter.name);
    if (before == before_update_.end()) return;
    add("param", parameter.value);
    add("update", before->second.sub_(parameter.value.detach()));
    if (const at::Tensor moment = first_moment(learner.optimizer(), parameter); moment.defined()) {
      add("moment", moment);
    }
  });
  const at::Tensor norms = tensors.compute(state);
  for (int64_t i = 0; i < std::ssize(keys); ++i) state.log_sample(keys[i], norms[i]);
  std::vector<at::Tensor> of_gradients{norms.new_zeros({})};
  for (const int64_t place : gradients) of_gradients.push_back(norms[place]);
  state.log_sample("l2_norm/grad/global", at::linalg_vector_norm(at::stack(of_gradients)));
}

}  // namespace composer
