#include <composer/callbacks/optimizer_monitor.h>

#include <string>
#include <vector>

#include <fmt/format.h>

#include <composer/callbacks/detail/parameters.h>
#include <composer/callbacks/detail/sampling.h>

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
  std::vector<at::Tensor> gradient_norms;
  detail::for_each_trained(state, [&](const Learner& learner, const Parameter& parameter) {
    const auto log_norm = [&](std::string_view part, const at::Tensor& tensor) {
      at::Tensor norm = detail::l2_norm(tensor);
      state.log_sample(fmt::format("l2_norm/{}/{}", part, parameter.name), norm);
      return norm;
    };
    gradient_norms.push_back(log_norm("grad", parameter.value.grad()));
    const auto before = before_update_.find(parameter.name);
    if (before == before_update_.end()) return;
    log_norm("param", parameter.value);
    log_norm("update", before->second.sub_(parameter.value.detach()));
    if (const at::Tensor moment = first_moment(learner.optimizer(), parameter); moment.defined()) {
      log_norm("moment", moment);
    }
  });
  state.log_sample("l2_norm/grad/global", detail::joint_norm(gradient_norms));
}

}  // namespace composer
