#include <composer/callbacks/norm_monitor.h>

#include <cmath>

#include <composer/callbacks/detail/parameters.h>
#include <composer/callbacks/detail/sampling.h>

namespace composer {

void NormMonitorHparams::describe(Schema& s) {
  detail::describe_interval(s, interval, "Log after the first batch of each such interval");
}

void NormMonitor::on(Event event, State& state) {
  if (event == Event::batch_start) {
    due_ = detail::opens_interval(hparams().interval, state.timestamp);
  }
  if (event != Event::batch_end || !due_) return;
  for (const auto& [name, tensor] : state.model->save_state()) {
    if (!tensor.is_floating_point() || tensor.numel() == 0) continue;
    state.log_sample("Vars/" + name, detail::l2_norm(tensor) / std::sqrt(tensor.numel()));
  }
}

}  // namespace composer
