// A lookup sends ids to the ranks that hold their rows, and adds up the pooled rows that come back.
// An update sends the ids again, with their bags' gradients. Either is for all tables at once.
// All of it travels between the CPUs, also if the rows are on GPUs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <composer/distributed/detail/lockstep.h>
#include <composer/distributed/detail/mail.h>
#include <composer/embedding/detail/parcel.h>
#include <composer/embedding/detail/table_host.h>
#include <composer/embedding/detail/table_plan.h>

namespace composer::detail {

/// How a collection reaches the other ranks.
struct TableLink {
  /// Its collectives do not meet first.
  ProcessGroup& group;
  /// Must be offered `ShardedTables::help`, unless `looks_up_alone`.
  Lockstep& lockstep;
  /// The subject of this collection's errands.
  int64_t number;
};

/// One rank's parts of the tables.
class ShardedTables final : public TableHost {
 public:
  /// `tables` describe the whole ones.
  ShardedTables(std::vector<EmbeddingTableOptions> tables, std::vector<TablePlan> plans,
                const ProcessGroup& group);

  /// Whether it was made for this place among the ranks, and nobody else links it to them.
  bool is_free_for(const ProcessGroup& group) const;
  /// Once the link has gone, whatever needs other ranks throws Error.
  void connect(std::weak_ptr<const TableLink> link) { link_ = std::move(link); }
  bool looks_up_alone() const;
  /// Takes part in a lookup that only other ranks need.
  void help() { trade_rows({}, {}, linked()->group); }

  bool takes_gpu_tensors() const override { return false; }
  at::Tensor lookup(std::span<const JaggedTensor> bags, at::Device device) override;
  void deliver(std::span<const TableUse> uses) override;
  std::span<HeldTable> held() override { return held_; }

 private:
  std::shared_ptr<const TableLink> linked() const;
  /// `kept` gets the tensors that the result points to.
  BagSource source_of(size_t table, const JaggedTensor& bags, std::vector<at::Tensor>& kept) const;
  /// The collectives of a lookup. Adds the rows that the routes ask for to `pooled`.
  void trade_rows(std::span<const Route> routes, const at::Tensor& pooled, ProcessGroup& group);
  /// Pools the bags of `arrived_` into `sent_`.
  void answer();
  void add_answers(std::span<const Shipment> asked, std::span<std::byte* const> answers,
                   const at::Tensor& pooled) const;

  std::vector<EmbeddingTableOptions> tables_;
  std::vector<TablePlan> plans_;
  /// Where each table's columns of a lookup begin, then where the last one's end.
  std::vector<int64_t> first_columns_{0};
  int rank_;
  int ranks_;
  std::vector<HeldTable> held_;
  /// By table. Null if this rank holds nothing of it.
  std::vector<EmbeddingTable*> own_parts_;
  std::weak_ptr<const TableLink> link_;
  Mail sent_;
  Mail arrived_;
};

}  // namespace composer::detail
