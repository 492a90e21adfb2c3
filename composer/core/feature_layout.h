// A recommender's batch is of one of two kinds.
//
// Examples: `dense` [B, dense] and `binary` [B, binary], both float32; `sparse`, a keyed jagged
// tensor of int64 ids; `labels` [B, tasks] and `weights` [B], both float32. A field that would be
// empty is left out, as are the labels of data for inference, and weights that are all 1.
//
// Edges: `lhs`, `rel` and `rhs`, each int64 [B].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace composer {

/// A feature whose values are ids.
struct IdFeature {
  std::string name;
  /// Its table's rows. A model knows them; files need not.
  std::optional<int64_t> rows;
  /// Defined if the table has a vocabulary: the int64 ids that it knows.
  at::Tensor known_ids;
  /// Whether those are hashes of text.
  bool knows_text = false;
};

/// A kind of edge, with the names of the id features at its ends.
struct Relation {
  std::string name;
  std::string lhs;
  std::string rhs;
};

/// What the samples of a recommender hold: as a dataset has them, or as a model needs them.
struct FeatureLayout {
  int64_t dense = 0;
  int64_t binary = 0;
  std::vector<IdFeature> ids;
  /// In the order of the columns of `labels`.
  std::vector<std::string> tasks;
  /// `rel` counts through these. Empty unless the samples are edges.
  std::vector<Relation> relations;
  /// What the files call the dense and then the binary features, if they have names.
  std::vector<std::string> columns;
};

}  // namespace composer
