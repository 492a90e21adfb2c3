#include <composer/trainer/detail/table_norms.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/core/state.h>
#include <composer/embedding/detail/table_host.h>
#include <composer/kernels/detail/upload.h>

namespace composer::detail {
namespace {

/// Enough for three digits of the mean, at a cost that does not grow with the table.
constexpr int64_t most_measured_rows = 1 << 16;

/// The mean L2 norm of a table's rows, or of an even sample that is the same at each call.
at::Tensor mean_row_norm(EmbeddingBagCollection& collection, size_t index, ProcessGroup& group) {
  const int64_t total = collection.hparams().tables[index].num_embeddings;
  const int64_t count = std::min(total, most_measured_rows);
  const at::Tensor rows = at::floor_divide(at::arange(count, at::kLong) * total, count);
  const at::Device device = collection.device();
  const at::Tensor squares = at::zeros({count}, at::dtype(at::kFloat).device(device));
  for (const auto& [its_index, table, is_copy] : collection.host().held()) {
    if (its_index != index || is_copy) continue;
    const Share& own = table.part().rows;
    const at::Tensor places = at::nonzero(rows.ge(own.begin) & rows.lt(own.end)).flatten();
    const at::Tensor values =
        table.weight().index_select(0, upload(rows.index_select(0, places) - own.begin, device));
    squares.index_add_(0, upload(places, device), values.to(at::kFloat).square_().sum(1));
  }
  group.sum(squares);
  return squares.sqrt().mean();
}

}  // namespace

void TableNorms::on(Event event, State& state) {
  if (event == Event::fit_start) collections_ = embedding_collections(state.model->network());
  if (event == Event::batch_start) before_ = state.timestamp;
  const bool ends_period =
      event == Event::batch_end || event == Event::epoch_end || event == Event::iteration_end;
  if (!before_ || (!ends_period && event != Event::fit_end)) return;
  if (ends_period && !state.timeline.interval_passed(interval_, *before_, state.timestamp)) return;
  before_.reset();
  log(state);
}

void TableNorms::log(State& state) const {
  for (const auto& [prefix, collection] : collections_) {
    const auto& [tables, tables_to_log, keep_on_cpu] = collection->hparams();
    for (size_t i = 0; i < tables.size(); ++i) {
      if (std::ranges::count(tables_to_log, tables[i].name) == 0) continue;
      state.log(table_log_key(collections_, prefix, tables[i].name, "norm"),
                mean_row_norm(*collection, i, *state.process_group));
    }
  }
}

void check_no_tables_to_log(torch::nn::Module& network) {
  for (const auto& [prefix, collection] : embedding_collections(network)) {
    if (collection->hparams().tables_to_log.empty()) continue;
    throw ConfigError(
        "tables_to_log needs a model that has tables before the Trainer is made; add them earlier, "
        "or remove the key");
  }
}

}  // namespace composer::detail
