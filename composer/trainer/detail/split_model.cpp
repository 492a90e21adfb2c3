#include <composer/trainer/detail/split_model.h>

#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/nn/detail/transposed_linear.h>
#include <composer/nn/layers.h>

namespace composer::detail {
namespace {

struct Projection {
  const at::Tensor& weight;
  at::Tensor& bias;
  /// Of the weight.
  int64_t output_dimension;

  int64_t input_dimension() const { return 1 - output_dimension; }
};

/// Only of these very types, since another may do anything with its weight.
Projection projection_in(const nn::Slot& slot, const std::string& path) {
  torch::nn::Module& module = *slot.module();
  if (typeid(module) == typeid(nn::Linear)) {
    auto& layer = static_cast<nn::Linear&>(module);
    return {layer.weight, layer.bias, 0};
  }
  if (typeid(module) == typeid(nn::detail::TransposedLinear)) {
    auto& layer = static_cast<nn::detail::TransposedLinear&>(module);
    return {layer.weight, layer.bias, 1};
  }
  throw ConfigError(
      "parallelism.mesh.model: '{}' of '{}' is no plain linear layer, and cannot be split; remove "
      "the algorithm that replaced it, or set model to 1",
      slot.name(), path);
}

void check_units(const std::string& path, const nn::Attention* attention, int64_t features,
                 int parts) {
  if (attention != nullptr && attention->options.heads % parts != 0) {
    throw ConfigError(
        "parallelism.mesh.model: {} does not divide the {} heads of '{}'; use a number that does",
        parts, attention->options.heads, path);
  }
  if (features < parts) {
    throw ConfigError("parallelism.mesh.model: {} is more than the {} features of '{}'; lower it",
                      parts, features, path);
  }
}

}  // namespace

SplitModel::SplitModel(State& state, ProcessGroup& all, int parts)
    : state_(state),
      partners_(all.split(all.rank() / parts)),
      replicas_(state.data_group().size() > 1 ? state.data_axis : all.split(all.rank() % parts)) {}

void SplitModel::adopt() {
  state_.model->network().apply([&](const std::string& path, torch::nn::Module& module) {
    if (auto* splittable = dynamic_cast<nn::Splittable*>(&module)) {
      for (const nn::Split& split : splittable->splits()) adopt(path, split);
    }
  });
  if (regions_.empty()) {
    throw ConfigError(
        "parallelism.mesh.model: this model has no attention or feed-forward layer to split; set "
        "model to 1, or make its layers composer::nn::Splittable");
  }
}

void SplitModel::adopt(const std::string& path, const nn::Split& split) {
  const bool is_known = regions_.contains(split.outlet);
  const auto checked = [&](const nn::Slot& slot) {
    const Projection layer = projection_in(slot, path);
    if ((state_.shards.find(layer.weight) != nullptr) == is_known) return layer;
    throw ConfigError("parallelism.mesh.model: '{}' of '{}' {}; undo that, or set model to 1",
                      slot.name(), path,
                      is_known ? "was replaced after the model was split"
                               : "shares its weight with another layer that is split");
  };
  const Projection outlet = checked(*split.outlet);
  const int64_t features = outlet.weight.size(outlet.input_dimension());
  if (!is_known) check_units(path, split.attention, features, partners_->size());
  for (const nn::Split::Inlet& inlet : split.inlets) {
    const Projection layer = checked(*inlet.slot);
    if (is_known) continue;
    cut(layer.weight, layer.output_dimension, inlet.blocks);
    if (layer.bias.defined()) cut(layer.bias, 0, inlet.blocks);
  }
  if (is_known) return;

  cut(outlet.weight, outlet.input_dimension(), 1);
  if (nn::Attention* attention = split.attention) {
    attention->first_head = attention->options.heads / partners_->size() * partners_->rank();
  }
  regions_.try_emplace(split.outlet, split, outlet.bias, partners_);
}

void SplitModel::cut(const at::Tensor& parameter, int64_t dimension, int64_t blocks) {
  const Shard shard{
      share_of(parameter.size(dimension) / blocks, partners_->rank(), partners_->size()), partners_,
      dimension, blocks};
  parameter.mutable_grad().reset();
  // A view would keep the whole in memory.
  parameter.set_data(shard.cut(parameter.detach()).clone());
  state_.shards.add(parameter, parameter, shard, /*parameter_is_cut=*/true);
}

}  // namespace composer::detail
