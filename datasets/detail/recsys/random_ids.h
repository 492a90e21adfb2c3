#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <composer/base/random.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/recsys_mixins.h>

namespace composer::detail {

/// Draws one feature's ids and bag lengths.
class RandomIds {
 public:
  RandomIds(const IdFeature& feature, const SyntheticRecsysHparams& hparams);

  int64_t id(RandomStream& random) const;
  int64_t bag_length(RandomStream& random) const;
  double mean_bag_length() const { return static_cast<double>(shortest_ + longest_) / 2; }

 private:
  RandomIds(const IdFeature& feature, const SyntheticFeature& settings);

  /// Undefined unless the table has a vocabulary.
  at::Tensor known_ids_;
  int64_t count_;
  IdDistribution distribution_;
  double exponent_;
  /// Scatters the common ids over the table, as a hash does real ones; the same in every split.
  Permutation by_rank_;
  int64_t shortest_;
  int64_t longest_;
};

}  // namespace composer::detail
