#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/embedding/table_hparams.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// What a relation does to an edge's right end: it adds a learnt vector.
enum class RelationOperator : uint8_t { translation };

constexpr auto enum_names(RelationOperator /*tag*/) {
  return std::to_array<EnumName<RelationOperator>>(
      {{"translation", RelationOperator::translation}});
}

/// One kind of edge, between the entities of two tables.
struct COMPOSER_API RelationHparams {
  std::string name;
  std::string lhs;
  std::string rhs;
  RelationOperator rhs_operator = RelationOperator::translation;

  void describe(Schema& s);
};

struct COMPOSER_API TwHINHparams {
  EmbeddingsHparams embeddings;
  std::vector<RelationHparams> relations;
  int64_t in_batch_negatives = 10;
  int64_t global_negatives = 0;
  int64_t eval_candidates = 10'000;
  std::vector<int64_t> hits_at = {1, 10};

  void describe(Schema& s);
};

/// El-Kishky et al., 2022. An edge's logit is lhs · (rhs + its relation's translation).
///
/// Its outputs are `logits` and `probabilities` [B]. Unless it predicts, it also gives
/// `negative_logits` [B, negatives]; and in evaluation the `ranks` [B] of the edges' right ends.
struct COMPOSER_API TwHIN : Factory<TwHIN, Model, TwHINHparams> {
  static constexpr PluginInfo info{"twhin",
                                   "Embeds the entities of a graph with several relations"};
  static std::shared_ptr<Model> build(const TwHINHparams& hparams, const DataShape& data);
};

}  // namespace composer
