#include <composer/embedding/detail/id_map.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <composer/base/error.h>
#include <composer/embedding/detail/vocabulary.h>
#include <composer/kernels/id_range.h>

namespace composer::detail {
namespace {

JaggedTensor only(const JaggedTensor& bags, const at::Tensor& kept) {
  const at::Tensor kept_before = at::constant_pad_nd(kept.cumsum(0), {1, 0});
  const at::Tensor& weights = bags.weights();
  return JaggedTensor::from_offsets(bags.values().masked_select(kept),
                                    kept_before.index_select(0, bags.offsets()),
                                    weights.defined() ? weights.masked_select(kept) : weights);
}

}  // namespace

IdMap::IdMap(const TableHparams& table)
    : name_(table.name), rows_(table.num_embeddings), unknown_ids_(table.unknown_ids) {
  if (!table.vocab) return;
  vocabulary_ = std::make_shared<Vocabulary>(read_vocabulary(*table.vocab));
  const int64_t entities = vocabulary_->index.size();
  if (entities > rows_) {
    throw ConfigError(
        "the table '{}' has {} rows, but its vocab {} has {} entities; raise num_embeddings, or "
        "build a smaller vocab",
        name_, rows_, table.vocab->string(), entities);
  }
  if (entities == rows_ && unknown_ids_ == UnknownIds::modulo) {
    throw ConfigError(
        "the table '{}' has no rows for unknown ids after its {} entities; raise num_embeddings, "
        "or set unknown_ids to drop",
        name_, entities);
  }
}

JaggedTensor IdMap::rows_of(const JaggedTensor& ids) const {
  if (!at::isIntegralType(ids.values().scalar_type(), /*includeBool=*/false)) {
    throw DataError("the feature '{}' is of {}, but ids must be integers", name_,
                    at::toString(ids.values().scalar_type()));
  }
  JaggedTensor bags = ids.to(at::kCPU);
  const at::Tensor values = bags.values().to(at::kLong);
  bags = bags.with_values(values);
  if (vocabulary_) return look_up(bags);
  const auto stray = kernels::id_outside(values, rows_);
  if (!stray) return bags;
  if (unknown_ids_ == UnknownIds::modulo) return bags.with_values(values.remainder(rows_));
  if (unknown_ids_ == UnknownIds::drop) return only(bags, values.ge(0) & values.lt(rows_));
  throw DataError(
      "the feature '{}' has the id {}, but its table has only the rows 0 to {}; {}, or set the "
      "table's unknown_ids to modulo or drop",
      name_, *stray, rows_ - 1,
      *stray < 0 ? "leave missing ids out of their bags" : "raise num_embeddings, give it a vocab");
}

at::Tensor IdMap::known_ids() const {
  if (!vocabulary_) return {};
  const std::vector<int64_t>& ids = vocabulary_->index.ids();
  // A view, which keeps the vocabulary alive.
  return at::from_blob(
      const_cast<int64_t*>(ids.data()), {std::ssize(ids)}, [owner = vocabulary_](void* /*ids*/) {},
      at::kLong);
}

bool IdMap::knows_text() const { return vocabulary_ && is_hashed(vocabulary_->type); }

JaggedTensor IdMap::look_up(const JaggedTensor& bags) const {
  constexpr int64_t ids_per_task = 4096;
  const at::Tensor id_tensor = bags.values().contiguous();
  const at::Tensor row_tensor = at::empty_like(id_tensor);
  const std::span ids(id_tensor.const_data_ptr<int64_t>(), id_tensor.numel());
  const std::span rows(row_tensor.mutable_data_ptr<int64_t>(), ids.size());
  at::parallel_for(0, ids.size(), ids_per_task, [&](int64_t begin, int64_t end) {
    vocabulary_->index.find(ids.subspan(begin, end - begin), rows.subspan(begin, end - begin));
  });

  const auto unknown = std::ranges::find(rows, IdIndex::absent);
  if (unknown == rows.end()) return bags.with_values(row_tensor);
  const int64_t entities = vocabulary_->index.size();
  if (unknown_ids_ == UnknownIds::drop) return only(bags.with_values(row_tensor), row_tensor.ge(0));
  if (unknown_ids_ == UnknownIds::modulo) {
    const at::Tensor spare = id_tensor.remainder(rows_ - entities) + entities;
    return bags.with_values(at::where(row_tensor.ge(0), row_tensor, spare));
  }
  throw DataError(
      "the feature '{}' has the id {}, which is not among the {} entities of its table's vocab{}; "
      "build the vocab from this data too, or set the table's unknown_ids to modulo or drop",
      name_, id_text(ids[unknown - rows.begin()], vocabulary_->type), entities,
      is_hashed(vocabulary_->type) ? " (these are hashes of text)" : "");
}

}  // namespace composer::detail
