#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <composer/models/detail/entities.h>
#include <composer/models/twhin.h>

namespace composer::detail {

/// The model that `twhin` builds. Its calls of ATen are by relation, and never by edge.
class EdgeModel final : public Model {
 public:
  explicit EdgeModel(const TwHINHparams& hparams);

  Outputs forward(const Batch& batch) override;
  Outputs predict(const Batch& batch) override;
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override;
  bool loss_couples_samples() const override { return negatives_per_edge() > 0; }
  Metrics metrics() const override;
  std::shared_ptr<const FeatureLayout> features() const override;
  bool is_pretrained() const override;

 private:
  struct Edges;
  struct Rows;

  int64_t negatives_per_edge() const;
  Edges read_edges(const Batch& batch) const;
  /// Also of `draws` random entities at each end of each relation that the edges have.
  Rows look_up(const Edges& edges, int64_t draws, RandomStream& random) const;
  at::Tensor negative_logits(const Edges& edges, const Rows& rows, RandomStream& random) const;
  at::Tensor rank(const Edges& edges, const Rows& rows) const;

  TwHINHparams hparams_;
  Entities entities_;
  at::Tensor translations_;
  /// The tables at the ends of each relation.
  std::vector<int64_t> lhs_tables_;
  std::vector<int64_t> rhs_tables_;
  /// For each table, the ids that its entities are ranked among; undefined if it is no right end.
  std::vector<at::Tensor> candidates_;
};

}  // namespace composer::detail
