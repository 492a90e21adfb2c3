#include <composer/callbacks/grad_monitor.h>

#include <string>
#include <vector>

#include <composer/callbacks/detail/parameters.h>

namespace composer {

void GradMonitor::on(Event event, State& state) {
  if (event != Event::after_train_batch) return;
  detail::Norms gradients;
  std::vector<std::string> names;
  detail::for_each_trained(state, [&](const Learner& /*learner*/, const Parameter& parameter) {
    gradients.add(parameter.value, parameter.value.grad());
    names.push_back(parameter.name);
  });
  const at::Tensor norms = gradients.compute(state);
  if (hparams().log_layer_grad_norms) {
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      state.log("layer_grad_l2_norm/" + names[i], norms[i]);
    }
  }
  state.log("grad_l2_norm/step", at::linalg_vector_norm(norms));
}

}  // namespace composer
