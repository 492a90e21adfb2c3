#include <composer/callbacks/lr_monitor.h>

#include <fmt/format.h>

#include <composer/core/state.h>

namespace composer {

void LRMonitor::on(Event event, State& state) {
  if (event == Event::fit_start) collections_ = embedding_collections(state.model->network());
  if (event != Event::batch_end) return;
  for (const auto& [prefix, collection] : collections_) {
    for (const TableHparams& table : collection->hparams().tables) {
      state.log(detail::table_log_key(collections_, prefix, table.name, "lr"),
                table.optimizer.lr(state.timestamp.batch - 1));
    }
  }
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
