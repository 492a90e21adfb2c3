#include <composer/callbacks/lr_monitor.h>

#include <fmt/format.h>

#include <composer/core/state.h>

namespace composer {

void LRMonitor::on(Event event, State& state) {
  if (event != Event::batch_end) return;
  for (const Learner& learner : state.learners) {
    int index = 0;
    for (const ParameterGroup& group : learner.groups()) {
      state.log(fmt::format("lr-{}/group{}", learner.optimizer().class_name(), index++),
                group.rates.lr);
    }
  }
}

}  // namespace composer
