#include <composer/embedding/collection.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/gpu_ids.h>
#include <composer/embedding/detail/id_map.h>
#include <composer/embedding/detail/table_host.h>

namespace composer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Sends the gradient of pooled rows to a leaf of their shape, which needs no memory. The rows are
/// then an activation like any other: it may be changed in place, and goes with its microbatch.
struct PooledRows : torch::autograd::Function<PooledRows> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& /*leaf*/,
                            const at::Tensor* rows) {
    context->set_materialize_grads(false);
    return rows->detach();
  }
  static variable_list backward(AutogradContext* /*context*/, const variable_list& gradients) {
    return {gradients[0], at::Tensor()};
  }
};

/// Throws if the lookup would lose a gradient without a word.
void check_trainable(const KeyedJaggedTensor& features) {
  if (features.weights().defined() && features.weights().requires_grad()) {
    throw Error("the weights of ids get no gradient from embedding tables; detach() them");
  }
  if (torch::autograd::get_current_graph_task_id() >= 0) {
    throw ConfigError(
        "recompute: a segment looks up embedding tables, which would then not learn; list it in "
        "no_recompute_segments, or look them up before it");
  }
}

/// All keys of a tensor have weights or none has, so a feature that has none may come with ones.
JaggedTensor without_unit_weights(const JaggedTensor& bags) {
  const at::Tensor& weights = bags.weights();
  return weights.defined() && weights.eq(1).all().item<bool>() ? bags.with_weights({}) : bags;
}

/// No row gets an empty bag's gradient, which is not finite if the model takes a norm's root.
void zero_empty_bags(std::span<const JaggedTensor> bags, std::span<const at::Tensor> gradients) {
  for (size_t i = 0; i < bags.size(); ++i) {
    const at::Tensor empty = bags[i].lengths().eq(0).nonzero().flatten();
    gradients[i].index_fill_(0, empty.to(gradients[i].device()), 0);
  }
}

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
  const bool trains = is_training() && at::GradMode::is_enabled();
  if (trains) check_trainable(features);
  for (size_t i = 0; i < names_.size(); ++i) {
    if (std::ranges::count(features.keys(), names_[i]) == 0) {
      throw DataError("the table '{}' has no feature of its name; the batch has: {}", names_[i],
                      fmt::join(features.keys(), ", "));
    }
    check_filled(i);
  }
  // The caller may refill its ids before the step.
  std::vector<JaggedTensor> bags = rows_of(features, /*copy=*/trains);
  const at::Tensor pooled =
      host().lookup(bags, device_).to(device_.is_cpu() ? features.values().device() : device_);
  if (!trains) return {names_, widths_, pooled};

  // Those whose graph went without a backward pass would pile up.
  std::erase_if(lookups_, [](const Lookup& lookup) {
    return lookup.pooled.use_count() == 1 && !lookup.pooled.grad().defined();
  });
  const at::Tensor leaf = at::empty_strided(pooled.sizes(), {0, 0}, pooled.options());
  lookups_.push_back({std::move(bags), leaf.requires_grad_()});
  return {names_, widths_, PooledRows::apply(leaf, &pooled)};
}

std::vector<JaggedTensor> EmbeddingBagCollection::rows_of(const KeyedJaggedTensor& features,
                                                          bool copy) {
  if (!input_device().is_cpu() && features.values().device() == device_) {
    if (auto bags = detail::rows_on_gpu(hparams_.tables, features)) return *std::move(bags);
  }
  const KeyedJaggedTensor on_cpu = features.to(at::kCPU);
  std::vector<JaggedTensor> bags;
  bags.reserve(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    JaggedTensor rows = id_maps_[i].rows_of(on_cpu[names_[i]]);
    if (hparams_.tables[i].pooling == Pooling::mean) rows = without_unit_weights(rows);
    if (copy) rows = rows.map([](const at::Tensor& data) { return data.clone(); });
    bags.push_back(std::move(rows));
  }
  return bags;
}

at::Device EmbeddingBagCollection::input_device() {
  return host().takes_gpu_tensors() ? device_ : at::kCPU;
}

void EmbeddingBagCollection::to(at::Device device, bool /*non_blocking*/) {
  if (hparams_.keep_on_cpu) return;
  // Tensors name their device in full, and are compared with this.
  device = at::empty({0}, device).device();
  if (is_placed()) {
    for (detail::HeldTable& held : host_->held()) held.table.to(device);
  }
  if (std::exchange(device_, device) != device) forget_lookups();
}

void EmbeddingBagCollection::to(at::Device device, at::ScalarType /*type*/, bool non_blocking) {
  to(device, non_blocking);
}

std::vector<IdFeature> EmbeddingBagCollection::id_features() const {
  std::vector<IdFeature> features;
  features.reserve(hparams_.tables.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    features.push_back({names_[i], hparams_.tables[i].num_embeddings, id_maps_[i].known_ids(),
                        id_maps_[i].knows_text()});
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
    if (pooled.grad().defined()) {
      uses.push_back({std::move(bags), pooled.grad().to(input_device())});
    }
  }
  // A step that fails must leave nothing for the next.
  const auto forget = c10::make_scope_exit([held = host().held()] {
    for (detail::HeldTable& part : held) part.table.zero_grad();
  });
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
  for (const auto& [bags, pooled] : lookups_) {
    at::Tensor& gradient = pooled.mutable_grad();
    if (!gradient.defined()) continue;
    // Autograd gives the terms of a sum of views one gradient, which must not be changed twice.
    if (gradient.storage().use_count() > 1) gradient = gradient.clone();
    if (!std::isfinite(gradient.sum().item<float>())) {
      zero_empty_bags(bags, gradient.split_with_sizes(widths_, 1));
    }
    found.push_back(gradient);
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
                       .key = key,
                       .device = device_});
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

std::string detail::table_log_key(const EmbeddingCollections& all, std::string_view prefix,
                                  std::string_view table, std::string_view what) {
  return fmt::format("tables/{}{}/{}", all.size() > 1 ? prefix : "", table, what);
}

}  // namespace composer
