#include <composer/embedding/detail/table_host.h>

#include <numeric>

#include <ATen/ATen.h>

namespace composer::detail {

LocalTables::LocalTables(std::span<const EmbeddingTableOptions> tables) {
  for (const EmbeddingTableOptions& options : tables) {
    tables_.push_back({tables_.size(), EmbeddingTable(options)});
    widths_.push_back(options.embedding_dim);
  }
}

at::Tensor LocalTables::lookup(std::span<const JaggedTensor> bags, at::Device device) {
  at::Tensor pooled = at::empty({bags.front().rows(), std::reduce(widths_.begin(), widths_.end())},
                                at::dtype(at::kFloat).device(device));
  const std::vector<at::Tensor> columns = pooled.split_with_sizes(widths_, 1);
  std::vector<EmbeddingTable::Lookup> lookups;
  lookups.reserve(tables_.size());
  for (const HeldTable& held : tables_) {
    lookups.push_back({&held.table, bags[held.index], columns[held.index]});
  }
  EmbeddingTable::lookup_all(lookups, EmbeddingTable::GpuIds::trust);
  return pooled;
}

void LocalTables::deliver(std::span<const TableUse> uses) {
  for (const auto& [bags, gradient] : uses) {
    const std::vector<at::Tensor> columns = gradient.split_with_sizes(widths_, 1);
    for (HeldTable& held : tables_) {
      held.table.accumulate_views(bags[held.index], columns[held.index],
                                  EmbeddingTable::GpuIds::trust);
    }
  }
}

}  // namespace composer::detail
