#include <composer/embedding/collection.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/id_map.h>
#include <composer/embedding/detail/table_host.h>

namespace composer {
namespace {

void find_collections(torch::nn::Module& module, const std::string& prefix,
                      EmbeddingCollections& found) {
  if (auto* collection = module.as<EmbeddingBagCollection>()) {
    if (std::ranges::count(found | std::views::values, collection) == 0) found[prefix] = collection;
  }
  for (const auto& child : module.named_children()) {
    find_collections(*child.value(), prefix + child.key() + '.', found);
  }
}

}  // namespace

EmbeddingBagCollection::EmbeddingBagCollection(EmbeddingsHparams hparams)
    : Module("EmbeddingBagCollection"), hparams_(validated(std::move(hparams), "embeddings")) {
  for (const TableHparams& table : hparams_.tables) {
    names_.push_back(table.name);
    widths_.push_back(table.embedding_dim);
    id_maps_.emplace_back(table);
  }
}

EmbeddingBagCollection::~EmbeddingBagCollection() = default;

KeyedTensor EmbeddingBagCollection::forward(const KeyedJaggedTensor& features) {
  std::vector<JaggedTensor> bags;
  bags.reserve(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    if (std::ranges::count(features.keys(), names_[i]) == 0) {
      throw DataError("the table '{}' has no feature of its name; the batch has: {}", names_[i],
                      fmt::join(features.keys(), ", "));
    }
    check_filled(i);
    bags.push_back(id_maps_[i].rows_of(features[names_[i]]));
  }
  const at::Tensor pooled = host().lookup(bags).to(features.values().device());
  if (is_training() && at::GradMode::is_enabled()) {
    lookups_.push_back({std::move(bags), pooled.requires_grad_()});
  }
  return {names_, widths_, pooled};
}

std::vector<IdFeature> EmbeddingBagCollection::id_features() const {
  std::vector<IdFeature> features;
  features.reserve(hparams_.tables.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    features.push_back({names_[i], hparams_.tables[i].num_embeddings, id_maps_[i].known_ids()});
  }
  return features;
}

EmbeddingTable& EmbeddingBagCollection::table(std::string_view name) {
  if (std::ranges::count(names_, name) == 0) {
    throw Error("there is no table '{}'; the tables are: {}", name, fmt::join(names_, ", "));
  }
  for (detail::HeldTable& held : host().held()) {
    if (names_[held.index] != name) continue;
    check_filled(held.index);
    return held.table;
  }
  throw Error("the table '{}' is on other ranks", name);
}

void EmbeddingBagCollection::step(int64_t batch) {
  std::vector<detail::TableUse> uses;
  for (auto& [bags, pooled] : std::exchange(lookups_, {})) {
    if (pooled.grad().defined()) uses.push_back({std::move(bags), pooled.grad().cpu()});
  }
  host().deliver(uses);
  std::vector<EmbeddingTable::Step> steps;
  for (detail::HeldTable& held : host().held()) {
    steps.push_back({&held.table, hparams_.tables[held.index].optimizer.lr(batch)});
  }
  EmbeddingTable::step_all(steps);
}

void EmbeddingBagCollection::forget_lookups() { lookups_.clear(); }

std::vector<at::Tensor> EmbeddingBagCollection::gradients() const {
  std::vector<at::Tensor> found;
  for (const Lookup& lookup : lookups_) {
    if (lookup.pooled.grad().defined()) found.push_back(lookup.pooled.grad());
  }
  return found;
}

std::vector<EmbeddingTableOptions> EmbeddingBagCollection::table_options(RandomKey key) const {
  std::vector<EmbeddingTableOptions> options;
  options.reserve(hparams_.tables.size());
  for (const TableHparams& table : hparams_.tables) {
    options.push_back({.name = table.name,
                       .num_embeddings = table.num_embeddings,
                       .embedding_dim = table.embedding_dim,
                       .data_type = table.data_type,
                       .pooling = table.pooling,
                       .optimizer = table.optimizer.rule(),
                       .key = key});
  }
  return options;
}

void EmbeddingBagCollection::place(std::unique_ptr<detail::TableHost> host) {
  forget_lookups();
  host_ = std::move(host);
  filled_.assign(names_.size(), false);
}

detail::TableHost& EmbeddingBagCollection::host() {
  if (!host_) place(std::make_unique<detail::LocalTables>(table_options(RandomKey(0))));
  return *host_;
}

bool EmbeddingBagCollection::awaits_weights(size_t index) const {
  return hparams_.tables.at(index).pretrained && !(is_placed() && filled_[index]);
}

void EmbeddingBagCollection::check_filled(size_t index) const {
  if (!awaits_weights(index)) return;
  throw ConfigError(
      "the table '{}' has not read its pretrained weights; without a Trainer, call "
      "load_pretrained_tables first",
      names_[index]);
}

EmbeddingCollections embedding_collections(torch::nn::Module& network) {
  EmbeddingCollections found;
  find_collections(network, "", found);
  return found;
}

std::string table_log_key(const EmbeddingCollections& all, std::string_view prefix,
                          std::string_view table, std::string_view what) {
  return fmt::format("tables/{}{}/{}", all.size() > 1 ? prefix : "", table, what);
}

}  // namespace composer
