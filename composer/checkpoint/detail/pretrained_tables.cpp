#include <composer/checkpoint/detail/pretrained_tables.h>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/table_source.h>

namespace composer::detail {
namespace {

using SourcesByUri = std::map<std::string, TableSource>;

std::unique_ptr<SavedTable> open_source(const LiveTable& table, SourcesByUri& opened) {
  const TableHparams& hparams = table.hparams();
  const auto& [name, uri] = *hparams.pretrained;
  std::unique_ptr<SavedTable> source;
  try {
    source = opened.try_emplace(uri, expand_home(uri)).first->second.open(name);
  } catch (const DataError& error) {
    throw DataError("pretrained, of the table '{}': {}", hparams.name, error.what());
  }
  if (source->rows() != hparams.num_embeddings || source->columns() != hparams.embedding_dim) {
    throw ConfigError(
        "the table '{}' is {} by {}, but its pretrained '{}' in {} is not; set num_embeddings to "
        "{} and embedding_dim to {}",
        hparams.name, hparams.num_embeddings, hparams.embedding_dim, name, display_location(uri),
        source->rows(), source->columns());
  }
  // Other programs save no entity ids, so rows without them may belong to any vocabulary.
  if (const at::Tensor ids = source->entity_ids(); ids.defined()) {
    table.check_vocabulary(ids, display_location(uri), "");
  }
  return source;
}

}  // namespace

void PretrainedTables::check() {
  SourcesByUri opened;
  for (const LiveTable& table : tables_) {
    if (!table.awaits_pretrained() || sources_.contains(table.weight_name)) continue;
    sources_.emplace(table.weight_name, open_source(table, opened));
  }
}

void PretrainedTables::fill() {
  check();
  for (const LiveTable& table : tables_) {
    if (!table.awaits_pretrained()) continue;
    if (const EmbeddingTable* held = table.held()) {
      sources_.at(table.weight_name)->read(held->part(), held->weight());
    }
    sources_.erase(table.weight_name);
    table.mark_filled();
  }
}

}  // namespace composer::detail
