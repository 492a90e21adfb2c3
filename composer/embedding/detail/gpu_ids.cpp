#include <composer/embedding/detail/gpu_ids.h>

#include <algorithm>

#include <ATen/ATen.h>

namespace composer::detail {

std::optional<std::vector<JaggedTensor>> rows_on_gpu(std::span<const TableHparams> tables,
                                                     const KeyedJaggedTensor& features) {
  const auto has_vocabulary = [](const TableHparams& table) { return table.vocab.has_value(); };
  if (std::ranges::any_of(tables, has_vocabulary) ||
      !at::isIntegralType(features.values().scalar_type(), /*includeBool=*/false)) {
    return std::nullopt;
  }
  std::vector<JaggedTensor> all;
  std::vector<at::Tensor> faults;
  for (const TableHparams& table : tables) {
    JaggedTensor bags = features[table.name];
    const at::Tensor ids = bags.values().to(at::kLong);
    if (table.unknown_ids == UnknownIds::modulo) {
      bags = bags.with_values(ids.remainder(table.num_embeddings));
    } else {
      bags = bags.with_values(ids.clamp(0, table.num_embeddings - 1));
      faults.push_back(bags.values().ne(ids));
    }
    if (const at::Tensor weights = bags.weights(); weights.defined()) {
      const bool is_mean = table.pooling == Pooling::mean;
      if (is_mean) faults.push_back(weights.ne(1));
      bags = bags.with_weights(is_mean ? at::Tensor() : weights.clone());
    }
    all.push_back(bags);
  }
  if (!faults.empty() && at::cat(faults).any().item<bool>()) return std::nullopt;
  return all;
}

}  // namespace composer::detail
