#include <composer/models/detail/entities.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {

Entities::Entities(std::shared_ptr<EmbeddingBagCollection> collection)
    : collection_(std::move(collection)), features_(collection_->id_features()) {
  for (const IdFeature& feature : features_) names_.push_back(feature.name);
}

int64_t Entities::table_named(const std::string& name) const {
  return std::ranges::find(names_, name) - names_.begin();
}

// Each id is a sample, with a bag of one in its own table and empty bags in the others.
at::Tensor Entities::look_up(const at::Tensor& tables, const at::Tensor& ids,
                             at::Device device) const {
  const int64_t count = std::ssize(names_);
  const at::Tensor is_own = at::arange(count, at::kLong).unsqueeze(1) == tables;
  const KeyedJaggedTensor bags(names_, ids.masked_select(is_own), is_own.flatten().to(at::kLong));
  return collection_->forward(bags).values().unflatten(1, {count, -1}).sum(1).to(device);
}

at::Tensor Entities::draw(int64_t table, int64_t count, RandomStream& random) const {
  std::vector<int64_t> places(count);
  std::ranges::generate(places, [&, size = size_of(table)] { return random.below(size); });
  return ids_at(table, places);
}

at::Tensor Entities::fixed_sample(int64_t table, int64_t most) const {
  const Permutation order(size_of(table), RandomKey().with("candidates"));
  std::vector<int64_t> places(std::min(most, size_of(table)));
  for (int64_t i = 0; i < std::ssize(places); ++i) places[i] = order[i];
  std::ranges::sort(places);
  return ids_at(table, places);
}

at::Tensor Entities::canonical(int64_t table, const at::Tensor& ids) const {
  const auto& hparams = collection_->hparams().tables[table];
  const bool wraps = !hparams.vocab && hparams.unknown_ids == UnknownIds::modulo;
  return wraps ? ids.remainder(hparams.num_embeddings) : ids;
}

int64_t Entities::size_of(int64_t table) const {
  const IdFeature& feature = features_[table];
  return feature.known_ids.defined() ? feature.known_ids.numel() : *feature.rows;
}

at::Tensor Entities::ids_at(int64_t table, const std::vector<int64_t>& places) const {
  const at::Tensor& known = features_[table].known_ids;
  const at::Tensor indices = at::tensor(places, at::kLong);
  return known.defined() ? known.index_select(0, indices) : indices;
}

}  // namespace composer::detail
