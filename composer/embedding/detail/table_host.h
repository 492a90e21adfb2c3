#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <composer/base/export.h>
#include <composer/embedding/table.h>

namespace composer::detail {

/// What a process holds of one table.
struct HeldTable {
  /// The table's place in its collection.
  size_t index;
  EmbeddingTable table;
  /// An earlier rank holds the same part, and speaks for it.
  bool is_copy = false;
};

/// One forward pass of a collection.
struct TableUse {
  /// For each table, rows of it: int64, and within it.
  std::vector<JaggedTensor> bags;
  /// Float32, shaped like the lookup.
  at::Tensor gradient;
};

/// Holds this process's parts of a collection's tables, and takes lookups and gradients to wherever
/// their rows are.
class TableHost {
 public:
  virtual ~TableHost() = default;

  /// Whether bags and gradients may be on the tables' GPU. They may always be on the CPU.
  virtual bool takes_gpu_tensors() const = 0;
  /// Float32 [samples, the sum of the tables' widths] on `device`, which is that of the tables.
  /// Takes bags as in TableUse.
  virtual at::Tensor lookup(std::span<const JaggedTensor> bags, at::Device device) = 0;
  /// Has each held table accumulate its share of a whole batch's gradients. A collective.
  virtual void deliver(std::span<const TableUse> uses) = 0;
  virtual std::span<HeldTable> held() = 0;
};

/// Every table whole, in this process.
class COMPOSER_API LocalTables final : public TableHost {
 public:
  explicit LocalTables(std::span<const EmbeddingTableOptions> tables);

  bool takes_gpu_tensors() const override { return true; }
  at::Tensor lookup(std::span<const JaggedTensor> bags, at::Device device) override;
  void deliver(std::span<const TableUse> uses) override;
  std::span<HeldTable> held() override { return tables_; }

 private:
  std::vector<HeldTable> tables_;
  std::vector<int64_t> widths_;
};

}  // namespace composer::detail
