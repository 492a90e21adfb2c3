#include <composer/checkpoint/detail/saved_shards.h>

#include <algorithm>

#include <composer/checkpoint/detail/checkpoint.h>

namespace composer::detail {

std::string parameter_of(std::string_view name) {
  name = name.substr(0, name.rfind('/'));
  return std::string(name.substr(name.rfind('/') + 1));
}

SavedShards::SavedShards(const State& state) {
  for (const auto& [name, tensor] : state.model->tensors()) {
    const int64_t least = std::min<int64_t>(tensor.dim(), 2);
    if (const Shard* shard = state.shards.find(tensor)) weights_[name] = {*shard, least};
    if (const Shard* shard = state.shards.find(state.shards.trained_part(tensor))) {
      trained_[name] = {*shard, least};
    }
  }
}

const Shard* SavedShards::find(std::string_view name, const at::Tensor& tensor) const {
  const auto look_up = [&](const Table& table, std::string_view parameter) {
    const auto found = table.find(parameter);
    const bool is_cut = found != table.end() && tensor.dim() >= found->second.least_dimensions;
    return is_cut ? &found->second.shard : nullptr;
  };
  if (!tensor.defined()) return nullptr;
  if (name.starts_with(model_prefix)) return look_up(weights_, name.substr(model_prefix.size()));
  if (name.starts_with(algorithms_prefix)) return look_up(weights_, parameter_of(name));
  if (name.starts_with(learners_prefix)) return look_up(trained_, parameter_of(name));
  return nullptr;
}

int SavedShards::degree_of(const Table& table) {
  return table.empty() ? 1 : table.begin()->second.shard.group->size();
}

}  // namespace composer::detail
