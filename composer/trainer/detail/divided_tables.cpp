#include <composer/trainer/detail/divided_tables.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include <crc32c/crc32c.h>

#include <composer/base/error.h>
#include <composer/hparams/dump.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/mesh.h>

namespace composer::detail {
namespace {

/// Each machine reads its own copy of a vocab, and an entity must have the same row on all.
void check_same_vocabularies(const EmbeddingBagCollection& collection, ProcessGroup& group) {
  for (const IdFeature& feature : collection.id_features()) {
    const at::Tensor& ids = feature.known_ids;
    if (!ids.defined()) continue;
    const std::vector<std::string> checksums = group.gather_text(std::to_string(
        crc32c::Crc32c(static_cast<const uint8_t*>(ids.const_data_ptr()), ids.nbytes())));
    const auto other = std::ranges::adjacent_find(checksums, std::not_equal_to());
    if (other == checksums.end()) continue;
    throw ConfigError(
        "ranks 0 and {} have read different vocabs for the table '{}'; build it once, and copy it "
        "to every machine",
        other - checksums.begin() + 1, feature.name);
  }
}

}  // namespace

DividedTables::DividedTables(const State& state, std::shared_ptr<ProcessGroup> group,
                             std::shared_ptr<Lockstep> lockstep)
    : state_(state), group_(std::move(group)), lockstep_(std::move(lockstep)) {}

DividedTables::~DividedTables() { lockstep_->offer(Errand::look_up_rows, nullptr); }

void DividedTables::place(EmbeddingBagCollection& collection, RandomKey key) {
  if (sample_copies(state_) > 1) {
    throw ConfigError(
        "embedding tables are divided among ranks that each have samples of their own, and on this "
        "mesh several have the same; remove parallelism");
  }
  // A rank trusts the ids that it is sent.
  check_same_config(*group_, dump(collection.hparams()));
  check_same_vocabularies(collection, *group_);
  if (!group_->any(collection.is_placed())) divide(collection, key);

  ShardedTables* const host = sharded_host(collection);
  if (group_->any(host == nullptr)) {
    throw ConfigError(
        "the model's embedding tables were used before this Trainer could divide them among the "
        "ranks; give it a new model, with load_path or pretrained for the weights");
  }
  if (group_->any(!host->is_free_for(*group_))) {
    throw ConfigError(
        "the model's embedding tables belong to another Trainer, or were divided among other "
        "ranks; destroy that Trainer first, or load a checkpoint into a new model");
  }
  auto link =
      std::make_shared<const TableLink>(TableLink{*group_, *lockstep_, std::ssize(collections_)});
  host->connect(link);
  collections_.push_back({host, std::move(link)});
  if (!has_errands()) return;
  lockstep_->set_group(group_);
  lockstep_->offer(Errand::look_up_rows,
                   [this](int64_t number) { collections_.at(number).host->help(); });
}

void DividedTables::divide(EmbeddingBagCollection& collection, RandomKey key) {
  const std::vector<TableHparams>& tables = collection.hparams().tables;
  const int ranks = group_->size();
  std::vector<TablePlan> plans =
      plan_tables(tables, ranks, /*trains=*/state_.train_data != nullptr);
  // Before they take their memory, which may not be there.
  state_.notice(fmt::format("embedding tables on {} ranks:\n{}", ranks,
                            describe_plans(tables, plans, ranks)));
  collection.place(
      std::make_unique<ShardedTables>(collection.table_options(key), std::move(plans), *group_));
}

bool DividedTables::has_errands() const {
  return std::ranges::any_of(collections_,
                             [](const Linked& linked) { return !linked.host->looks_up_alone(); });
}

ShardedTables* sharded_host(EmbeddingBagCollection& collection) {
  return collection.is_placed() ? dynamic_cast<ShardedTables*>(&collection.host()) : nullptr;
}

}  // namespace composer::detail
