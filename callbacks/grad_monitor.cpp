#include <composer/callbacks/grad_monitor.h>

#include <vector>

#include <composer/callbacks/detail/parameters.h>

namespace composer {

void GradMonitor::on(Event event, State& state) {
  if (event != Event::after_train_batch) return;
  std::vector<at::Tensor> norms;
  detail::for_each_trained(state, [&](const Learner& /*learner*/, const Parameter& parameter) {
    norms.push_back(detail::l2_norm(parameter.value.grad()));
    if (hparams().log_layer_grad_norms) {
      state.log("layer_grad_l2_norm/" + parameter.name, norms.back());
    }
  });
  state.log("grad_l2_norm/step", detail::joint_norm(norms));
}

}  // namespace composer
