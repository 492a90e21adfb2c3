#include <composer/callbacks/lr_monitor.h>

#include <fmt/format.h>

#include <composer/core/state.h>

namespace composer {

void LRMonitor::on(Event event, State& state) {
  if (event != Event::batch_end) return;
  for (const Learner& learner : state.learners) {
    // Two learners may have the same class of optimizer.
    const std::string_view owner =
        state.learners.size() > 1 ? learner.role().name : learner.optimizer().class_name();
    int index = 0;
    for (const ParameterGroup& group : learner.groups()) {
      state.log(fmt::format("lr-{}/group{}", owner, index++), group.rates.lr);
    }
  }
}

}  // namespace composer
