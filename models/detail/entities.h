#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/embedding/collection.h>

namespace composer::detail {

/// The nodes of a graph, in tables of one width. A table's entities are the ids of its vocabulary,
/// or else its rows. Tables are given by their places, and all ids are int64 on the CPU.
class Entities {
 public:
  explicit Entities(std::shared_ptr<EmbeddingBagCollection> collection);

  const std::vector<IdFeature>& features() const { return features_; }
  int64_t table_named(const std::string& name) const;

  /// [N, width] on `device`: the row of each id in the table at the same place of `tables`.
  at::Tensor look_up(const at::Tensor& tables, const at::Tensor& ids, at::Device device) const;

  /// Uniform draws, with replacement.
  at::Tensor draw(int64_t table, int64_t count, RandomStream& random) const;
  /// All of a table's entities, or `most` of them that are the same in every run.
  at::Tensor fixed_sample(int64_t table, int64_t most) const;
  /// The ids, with those that share an entity's row replaced by that entity.
  at::Tensor canonical(int64_t table, const at::Tensor& ids) const;

 private:
  int64_t size_of(int64_t table) const;
  at::Tensor ids_at(int64_t table, const std::vector<int64_t>& places) const;

  std::shared_ptr<EmbeddingBagCollection> collection_;
  std::vector<IdFeature> features_;
  std::vector<std::string> names_;
};

}  // namespace composer::detail
