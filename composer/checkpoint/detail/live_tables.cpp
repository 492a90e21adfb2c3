#include <composer/checkpoint/detail/live_tables.h>

#include <algorithm>

#include <composer/checkpoint/detail/deferred.h>
#include <composer/checkpoint/detail/stored_tensors.h>
#include <composer/checkpoint/detail/table_names.h>
#include <composer/embedding/detail/table_host.h>

namespace composer::detail {
namespace {

HeldTable* find_held(const LiveTable& table) {
  const std::span<HeldTable> all = table.collection->host().held();
  const auto found = std::ranges::find(all, table.index, &HeldTable::index);
  return found == all.end() ? nullptr : &*found;
}

/// How the saved vocabulary differs from the live one, or nothing.
std::string difference(const at::Tensor& saved, const at::Tensor& live) {
  if (!saved.defined()) return live.defined() ? "without a vocab, and now has one" : "";
  if (!live.defined()) return "with a vocab, and now has none";
  if (saved.sizes() != live.sizes()) {
    return fmt::format("with a vocab of {} ids, and now has one of {}", saved.numel(),
                       live.numel());
  }
  const at::Tensor changed = saved.ne(live);
  if (!changed.any().item<bool>()) return {};
  const auto row = changed.view(at::kByte).argmax().item<int64_t>();
  return fmt::format("with another vocab: row {} stood for the id {}, and now for {}", row,
                     saved[row].item<int64_t>(), live[row].item<int64_t>());
}

}  // namespace

EmbeddingTable* LiveTable::held() const {
  HeldTable* found = find_held(*this);
  return found == nullptr ? nullptr : &found->table;
}

bool LiveTable::is_saved_here() const {
  const HeldTable* found = find_held(*this);
  return found != nullptr && !found->is_copy && found->table.part().rows.size() > 0;
}

void LiveTable::load(const Checkpoint& checkpoint, const at::Tensor& weight) const {
  if (const EmbeddingTable* table = held()) {
    const auto& [rows, columns] = table->part();
    read_box(checkpoint, weight, {rows.begin, columns.begin}, table->weight());
  }
  mark_filled();
}

void LiveTable::check_vocabulary(const at::Tensor& saved_ids, std::string_view source,
                                 std::string_view advice) const {
  const std::string how = difference(saved_ids, entity_ids);
  if (how.empty()) return;
  throw ConfigError("the table '{}' was saved in {} {}; give it the vocab that it had then{}",
                    hparams().name, source, how, advice);
}

std::vector<LiveTable> live_tables(torch::nn::Module& network) {
  std::vector<LiveTable> tables;
  for (const auto& [prefix, collection] : embedding_collections(network)) {
    for (size_t index = 0; const IdFeature& feature : collection->id_features()) {
      tables.push_back(
          {collection, index++, table_weight_name(prefix, feature.name), feature.known_ids});
    }
  }
  return tables;
}

NamedTensors outline(const std::vector<LiveTable>& tables) {
  NamedTensors tensors;
  for (const LiveTable& table : tables) {
    const TableHparams& hparams = table.hparams();
    tensors[table.weight_name] =
        stand_in({hparams.num_embeddings, hparams.embedding_dim},
                 hparams.data_type == TableType::fp16 ? at::kHalf : at::kFloat);
    if (table.entity_ids.defined()) tensors[entity_ids_name(table.weight_name)] = table.entity_ids;
  }
  return tensors;
}

}  // namespace composer::detail
