#pragma once

#include <memory>
#include <vector>

#include <composer/core/state.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/sharded_tables.h>

namespace composer::detail {

/// Divides a model's embedding tables among the ranks, and links their parts while it lives.
class DividedTables {
 public:
  /// `group` has all ranks, and its collectives do not meet first.
  DividedTables(const State& state, std::shared_ptr<ProcessGroup> group,
                std::shared_ptr<Lockstep> lockstep);
  ~DividedTables();
  DividedTables(const DividedTables&) = delete;
  DividedTables& operator=(const DividedTables&) = delete;

  /// Tables that an earlier Trainer has divided among the same ranks stay as they are. A
  /// collective.
  void place(EmbeddingBagCollection& collection, RandomKey key);
  /// Whether a lookup needs the help of all ranks.
  bool has_errands() const;

 private:
  struct Linked {
    ShardedTables* host;
    std::shared_ptr<const TableLink> link;
  };

  void divide(EmbeddingBagCollection& collection, RandomKey key);

  const State& state_;
  std::shared_ptr<ProcessGroup> group_;
  std::shared_ptr<Lockstep> lockstep_;
  std::vector<Linked> collections_;
};

/// Null unless the tables have been divided.
ShardedTables* sharded_host(EmbeddingBagCollection& collection);

}  // namespace composer::detail
