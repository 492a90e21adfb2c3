// A network's embedding tables, as a checkpoint sees them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/embedding/collection.h>

namespace composer::detail {

struct COMPOSER_API LiveTable {
  EmbeddingBagCollection* collection;
  size_t index;
  /// Such as `embeddings.embedding_bags.user.weight`.
  std::string weight_name;
  /// Defined if it has a vocabulary.
  at::Tensor entity_ids;

  const TableHparams& hparams() const { return collection->hparams().tables[index]; }
  /// Whether it has `pretrained`, and nothing has filled it yet.
  bool awaits_pretrained() const { return collection->awaits_weights(index); }
  void mark_filled() const { collection->mark_filled(index); }
  /// This rank's part, or null.
  EmbeddingTable* held() const;
  /// Whether it is for this rank to save that part.
  bool is_saved_here() const;

  /// Fills this rank's part from one of the checkpoint's tensors, of the whole table's shape.
  void load(const Checkpoint& checkpoint, const at::Tensor& weight) const;
  /// Throws ConfigError, which ends with `advice`, unless the rows of `source` stand for the same
  /// entities. `saved_ids` is undefined if they have no vocabulary.
  void check_vocabulary(const at::Tensor& saved_ids, std::string_view source,
                        std::string_view advice) const;
};

/// It does not give them their memory.
COMPOSER_API std::vector<LiveTable> live_tables(torch::nn::Module& network);

/// What the tables add to the model's tensors: stand-ins for their whole weights, and entity ids.
COMPOSER_API NamedTensors outline(const std::vector<LiveTable>& tables);

}  // namespace composer::detail
