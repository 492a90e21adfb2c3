#include <composer/models/detail/tower_layers.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <torch/nn.h>

#include <composer/models/detail/parts.h>
#include <composer/nn/layer_norm.h>

namespace composer::detail {
namespace {

std::shared_ptr<nn::Linear> xavier_linear(int64_t inputs, int64_t outputs) {
  auto layer = linear(inputs, outputs);
  torch::nn::init::xavier_uniform_(layer->weight);
  torch::nn::init::zeros_(layer->bias);
  return layer;
}

std::shared_ptr<nn::LayerNorm> layer_norm_of(int64_t width) {
  return std::make_shared<nn::LayerNorm>(at::IntArrayRef(width), /*epsilon=*/1e-5);
}

std::shared_ptr<nn::BatchNorm> batch_norm_of(const TowerBatchNorm& hparams, int64_t width) {
  auto norm = std::make_shared<nn::BatchNorm>(
      nn::BatchNormOptions{.num_features = width, .momentum = hparams.momentum});
  norm->weight.set_requires_grad(hparams.affine);
  norm->bias.set_requires_grad(hparams.affine);
  return norm;
}

Tower build_mlp(const MlpTower& hparams, int64_t width) {
  const auto layers = std::make_shared<nn::Sequential>();
  for (size_t i = 0; i < hparams.layer_sizes.size(); ++i) {
    const int64_t size = hparams.layer_sizes[i];
    const bool is_hidden = i + 1 < hparams.layer_sizes.size();
    layers->push_back(xavier_linear(std::exchange(width, size), size));
    if (is_hidden && hparams.batch_norm) {
      layers->push_back(batch_norm_of(*hparams.batch_norm, size));
    }
    if (is_hidden || hparams.final_layer_activation) {
      layers->push_back(std::make_shared<nn::ReLU>());
    }
    if (is_hidden && hparams.dropout) layers->push_back(torch::nn::Dropout(hparams.dropout->rate));
  }
  return {layers, width};
}

/// The mask is of its side activation, or else of its input.
class MaskBlock : public nn::Layer {
 public:
  MaskBlock(const MaskBlockHparams& hparams, int64_t width, int64_t tower_inputs)
      : input_norm_(hparams.input_layer_norm ? &add_slot("input_norm", layer_norm_of(width))
                                             : nullptr),
        mask_(add_slot("mask", build_mask(hparams, tower_inputs, width))),
        hidden_(add_slot("hidden", xavier_linear(width, hparams.output_size))),
        norm_(add_slot("norm", layer_norm_of(hparams.output_size))) {}

  at::Tensor forward(const at::Tensor& input) override { return forward_with(input, {}); }

  at::Tensor forward_with(const at::Tensor& input, const nn::SideInputs& side) override {
    const at::Tensor mask = mask_(side.activations.empty() ? input : side.activations.front());
    return norm_(hidden_((input_norm_ != nullptr ? (*input_norm_)(input) : input) * mask));
  }

 private:
  static nn::AnyLayer build_mask(const MaskBlockHparams& hparams, int64_t inputs, int64_t outputs) {
    const auto reduced = static_cast<int64_t>(hparams.reduction_factor.value_or(0) * inputs);
    const int64_t hidden = hparams.aggregation_size.value_or(std::max<int64_t>(reduced, 1));
    return build_mlp({.layer_sizes = {hidden, outputs}}, inputs).layer;
  }

  nn::Slot* input_norm_;
  nn::Slot& mask_;
  nn::Slot& hidden_;
  nn::Slot& norm_;
};

/// Its children are named 0, 1, ...
class MaskBlocks : public nn::Layer {
 public:
  explicit MaskBlocks(bool parallel) : parallel_(parallel) {}

  at::Tensor forward(const at::Tensor& input) override {
    std::vector<at::Tensor> outputs;
    for (const nn::Slot& block : slots()) {
      outputs.push_back(parallel_ || outputs.empty() ? block(input)
                                                     : block(outputs.back(), {{input}}));
    }
    return parallel_ ? at::cat(outputs, 1) : outputs.back();
  }

 private:
  bool parallel_;
};

Tower build_mask_tower(const MaskTower& hparams, int64_t inputs) {
  const bool parallel = hparams.use_parallel;
  const auto blocks = std::make_shared<MaskBlocks>(parallel);
  int64_t outputs = parallel ? 0 : inputs;
  for (const MaskBlockHparams& block : hparams.mask_blocks) {
    const auto layer = std::make_shared<MaskBlock>(block, parallel ? inputs : outputs, inputs);
    blocks->add_slot(std::to_string(blocks->slots().size()), layer).mark_segment();
    outputs = block.output_size + (parallel ? outputs : 0);
  }
  const auto tower = std::make_shared<nn::Sequential>();
  tower->add_slot("blocks", blocks);
  if (!hparams.mlp) return {tower, outputs};
  const Tower mlp = build_mlp(*hparams.mlp, outputs);
  tower->add_slot("mlp", mlp.layer);
  return {tower, mlp.outputs};
}

}  // namespace

Tower build_tower(const TowerHparams& hparams, int64_t inputs) {
  return hparams.mlp_config ? build_mlp(*hparams.mlp_config, inputs)
                            : build_mask_tower(*hparams.mask_net_config, inputs);
}

}  // namespace composer::detail
