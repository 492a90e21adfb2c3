#include <composer/embedding/detail/id_map.h>

#include <ATen/ATen.h>

#include <composer/base/error.h>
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
    : name_(table.name), rows_(table.num_embeddings), unknown_ids_(table.unknown_ids) {}

JaggedTensor IdMap::rows_of(const JaggedTensor& ids) const {
  if (!at::isIntegralType(ids.values().scalar_type(), /*includeBool=*/false)) {
    throw DataError("the feature '{}' is of {}, but ids must be integers", name_,
                    at::toString(ids.values().scalar_type()));
  }
  JaggedTensor bags = ids.to(at::kCPU);
  const at::Tensor values = bags.values().to(at::kLong);
  bags = bags.with_values(values);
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

}  // namespace composer::detail
