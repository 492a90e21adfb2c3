#include <composer/trainer/detail/table_learner.h>

#include <algorithm>
#include <iterator>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/table_host.h>

namespace composer::detail {
namespace {

/// Enough for three digits of the mean, at a cost that does not grow with the table.
constexpr int64_t most_measured_rows = 1 << 16;

/// The mean L2 norm of a table's rows, or of an even sample that is the same at each call.
at::Tensor mean_row_norm(EmbeddingBagCollection& collection, size_t index, ProcessGroup& group) {
  const int64_t total = collection.hparams().tables[index].num_embeddings;
  const int64_t count = std::min(total, most_measured_rows);
  const at::Tensor rows = at::floor_divide(at::arange(count, at::kLong) * total, count);
  const at::Tensor squares = at::zeros({count}, at::kFloat);
  for (const auto& [its_index, table, is_copy] : collection.host().held()) {
    if (its_index != index || is_copy) continue;
    const Share& own = table.part().rows;
    const at::Tensor places = at::nonzero(rows.ge(own.begin) & rows.lt(own.end)).flatten();
    const at::Tensor values =
        table.weight().index_select(0, rows.index_select(0, places) - own.begin);
    squares.index_add_(0, places, values.to(at::kFloat).square_().sum(1));
  }
  group.sum(squares);
  return squares.sqrt().mean();
}

}  // namespace

TableLearner::TableLearner(State& state, GradientSync& sync)
    : state_(state), collections_(embedding_collections(state.model->network())) {
  for (const auto& [prefix, collection] : collections_) {
    sync.place_tables(*collection, RandomKey(state.seed).with("tables").with(prefix));
    if (!state.train_data) continue;
    for (HeldTable& held : collection->host().held()) held.table.prepare_moments();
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

void TableLearner::apply_gradients() {
  for (const auto& [prefix, collection] : collections_) collection->step(state_.timestamp.batch);
}

void TableLearner::log_norms() {
  for (const auto& [prefix, collection] : collections_) {
    const auto& [tables, tables_to_log] = collection->hparams();
    for (size_t i = 0; i < tables.size(); ++i) {
      if (std::ranges::count(tables_to_log, tables[i].name) == 0) continue;
      state_.log(table_log_key(collections_, prefix, tables[i].name, "norm"),
                 mean_row_norm(*collection, i, *state_.process_group));
    }
  }
}

}  // namespace composer::detail
