#include <composer/trainer/detail/table_learner.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/table_host.h>

namespace composer::detail {

TableLearner::TableLearner(State& state, GradientSync& sync)
    : state_(state), collections_(embedding_collections(state.model->network())) {
  for (const auto& [prefix, collection] : collections_) {
    sync.place_tables(*collection, RandomKey(state.seed).with("tables").with(prefix));
    for (HeldTable& held : collection->host().held()) {
      held.table.set_fast_paths(state.fast_paths);
      if (state.train_data) held.table.prepare_moments();
    }
  }
}

void TableLearner::check_losses() const {
  if (collections_.empty()) return;
  for (const Learner& learner : state_.learners) {
    if (learner.role().loss_name == "total") continue;
    throw ConfigError(
        "embedding tables minimise the total loss, and so must every learner beside them; remove "
        "the loss_name of '{}'",
        learner.role().name);
  }
}

void TableLearner::check_unchanged() const {
  if (embedding_collections(state_.model->network()) == collections_) return;
  throw ConfigError(
      "the model's embedding tables have changed since the Trainer was made; add or replace them "
      "before that, or at the event init");
}

void TableLearner::clear_gradients() {
  for (const auto& [prefix, collection] : collections_) collection->forget_lookups();
}

std::vector<at::Tensor> TableLearner::gradients() const {
  std::vector<at::Tensor> all;
  for (const auto& [prefix, collection] : collections_) {
    std::ranges::move(collection->gradients(), std::back_inserter(all));
  }
  return all;
}

bool TableLearner::has_finite_gradients() const {
  if (collections_.empty()) return true;
  const bool finite = std::ranges::all_of(gradients(), [](const at::Tensor& gradient) {
    return std::isfinite(gradient.sum().item<float>());
  });
  return !state_.process_group->any(!finite);
}

void TableLearner::apply_gradients() {
  for (const auto& [prefix, collection] : collections_) collection->step(state_.timestamp.batch);
}

}  // namespace composer::detail
