#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/core/feature_layout.h>
#include <composer/embedding/table_hparams.h>
#include <composer/sparse/keyed_jagged_tensor.h>

namespace composer {

namespace detail {
class IdMap;
class TableHost;
struct LiveTable;
}  // namespace detail

/// Embedding tables as a layer. Register it anywhere in a network: the Trainer finds it, divides
/// its tables among the ranks, and updates them after each batch, each by its own optimizer.
///
/// The tables are no parameters of the module. They take their memory when a Trainer is made or
/// else at their first use, so that no rank ever holds more than its part.
class COMPOSER_API EmbeddingBagCollection : public torch::nn::Module {
 public:
  /// Validates the hparams, and reads the tables' vocabularies.
  explicit EmbeddingBagCollection(EmbeddingsHparams hparams);
  ~EmbeddingBagCollection() override;
  EmbeddingBagCollection(const EmbeddingBagCollection&) = delete;
  EmbeddingBagCollection& operator=(const EmbeddingBagCollection&) = delete;

  /// Each table's pooled rows for the feature of its name, in the tables' order: float32, on the
  /// tables' GPU or else the features' device. Features without a table are left out.
  KeyedTensor forward(const KeyedJaggedTensor& features);

  /// The tables go along, unless they have `keep_on_cpu`. They keep their types.
  void to(at::Device device, bool non_blocking = false) override;
  void to(at::Device device, at::ScalarType type, bool non_blocking = false) override;
  using Module::to;
  /// That of the tables.
  at::Device device() const { return device_; }

  const EmbeddingsHparams& hparams() const { return hparams_; }
  /// For Model::features.
  std::vector<IdFeature> id_features() const;
  /// What this process holds of a table. Throws Error if that is nothing.
  EmbeddingTable& table(std::string_view name);

  // The Trainer calls these. A loop of your own calls `step` after `backward`.

  /// Applies the gradients of all lookups since the last step, at the rates of the batch of that
  /// number. A collective.
  void step(int64_t batch);
  /// Forgets those lookups.
  void forget_lookups();
  /// The gradients of their results, which may be changed in place.
  std::vector<at::Tensor> gradients() const;

  // These four are how the Trainer divides the tables. They are not part of the API.

  /// Describes each whole table, with first weights that follow from `key`.
  std::vector<EmbeddingTableOptions> table_options(RandomKey key) const;
  bool is_placed() const { return host_ != nullptr; }
  void place(std::unique_ptr<detail::TableHost> host);
  /// Places the tables in this process, unless they are placed.
  detail::TableHost& host();

 private:
  friend struct detail::LiveTable;

  struct Lookup {
    std::vector<JaggedTensor> bags;
    /// A leaf of the graph.
    at::Tensor pooled;
  };

  /// Whether the table at that place has `pretrained`, and is still random. It cannot be used so.
  bool awaits_weights(size_t index) const;
  void mark_filled(size_t index) { filled_.at(index) = true; }
  void check_filled(size_t index) const;
  /// For each table, its feature's bags of rows. With `copy`, they share no memory with it.
  std::vector<JaggedTensor> rows_of(const KeyedJaggedTensor& features, bool copy);
  /// Where the host takes ids and gradients.
  at::Device input_device();

  EmbeddingsHparams hparams_;
  std::vector<std::string> names_;
  std::vector<int64_t> widths_;
  std::vector<detail::IdMap> id_maps_;
  at::Device device_ = at::kCPU;
  std::unique_ptr<detail::TableHost> host_;
  std::vector<bool> filled_;
  std::vector<Lookup> lookups_;
};

/// By the prefix of their tensors' names, such as `embeddings.`. One that is registered twice has
/// its first name.
using EmbeddingCollections = std::map<std::string, EmbeddingBagCollection*>;
/// All that are registered in the network, at any depth. The network owns them.
COMPOSER_API EmbeddingCollections embedding_collections(torch::nn::Module& network);

namespace detail {

/// Such as `tables/user/norm`. Among several collections, the table's name has its prefix.
COMPOSER_API std::string table_log_key(const EmbeddingCollections& all, std::string_view prefix,
                                       std::string_view table, std::string_view what);

}  // namespace detail
}  // namespace composer
