#include <composer/nn/detail/transformer_block.h>

#include <cmath>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/nn/detail/attention_details.h>
#include <composer/nn/detail/transposed_linear.h>
#include <composer/nn/splittable.h>

namespace composer::nn::detail {
namespace {

auto projection(const TransformerOptions& options, int64_t outputs) {
  return std::make_shared<TransposedLinear>(options.width, outputs, options.deviation);
}

/// Its weights start smaller, so that the sum of all layers' outputs keeps its size.
auto residual_projection(const TransformerOptions& options, int64_t inputs) {
  const double deviation = options.deviation / std::sqrt(2.0 * static_cast<double>(options.layers));
  return std::make_shared<TransposedLinear>(inputs, options.width, deviation);
}

auto make_attention(const TransformerOptions& options, int64_t index, bool crosses) {
  const int64_t head_size = options.width / options.heads;
  double scale = options.scales_by_head_size ? 1 / std::sqrt(static_cast<double>(head_size)) : 1;
  if (options.scales_by_layer) scale /= static_cast<double>(index + 1);
  return std::make_shared<Attention>(AttentionOptions{.heads = options.heads,
                                                      .head_size = head_size,
                                                      .causal = options.causal && !crosses,
                                                      .crosses = crosses,
                                                      .dropout = options.attention_dropout,
                                                      .scale = scale});
}

/// Parts first, so that their gradients are joined in the layout that the projection needs.
std::vector<at::Tensor> heads_of_parts(const Attention& attention, const at::Tensor& projected,
                                       int64_t count) {
  std::vector<at::Tensor> parts = projected.chunk(count, -1);
  for (at::Tensor& part : parts) part = attention.split_heads(part);
  return parts;
}

/// A layer that also works with no side inputs.
class SidedLayer : public Layer {
 public:
  at::Tensor forward(const at::Tensor& input) final { return forward_with(input, {}); }
};

class SelfAttention : public SidedLayer, public Splittable {
 public:
  SelfAttention(const TransformerOptions& options, int64_t index)
      : project_in_(add_slot("c_attn", projection(options, 3 * options.width))),
        attention_(register_module("attention", make_attention(options, index, /*crosses=*/false))),
        project_out_(add_slot("c_proj", residual_projection(options, options.width))),
        dropout_(add_slot("resid_dropout", torch::nn::Dropout(options.residual_dropout))) {}

  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override {
    const AttentionDetails details = attention_details(side);
    const auto parts = heads_of_parts(*attention_, project_in_(input), 3);
    KeyValueCache::Entry seen{parts[1], parts[2]};
    if (details.cache != nullptr) seen = details.cache->extend(this, seen);
    return dropout_(project_out_(attention_->attend(parts[0], seen, details.visible)));
  }

  std::vector<Split> splits() override {
    return {
        {.inlets = {{&project_in_, 3}}, .outlet = &project_out_, .attention = attention_.get()}};
  }

 private:
  Slot& project_in_;
  std::shared_ptr<Attention> attention_;
  Slot& project_out_;
  const Slot& dropout_;
};

class CrossAttention : public SidedLayer, public Splittable {
 public:
  CrossAttention(const TransformerOptions& options, int64_t index)
      : project_memory_(add_slot("c_attn", projection(options, 2 * options.width))),
        project_queries_(add_slot("q_attn", projection(options, options.width))),
        attention_(register_module("attention", make_attention(options, index, /*crosses=*/true))),
        project_out_(add_slot("c_proj", residual_projection(options, options.width))),
        dropout_(add_slot("resid_dropout", torch::nn::Dropout(options.residual_dropout))) {}

  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override {
    if (side.activations.empty()) {
      throw Error("this decoder has no encoder's output to attend to; pass one as its memory");
    }
    const AttentionDetails details = attention_details(side);
    KeyValueCache::Entry uncached;
    KeyValueCache::Entry& seen =
        details.cache != nullptr ? details.cache->of_memory(this) : uncached;
    if (!seen.keys.defined()) {
      const auto parts = heads_of_parts(*attention_, project_memory_(side.activations[0]), 2);
      seen = {parts[0], parts[1]};
    }
    const at::Tensor queries = attention_->split_heads(project_queries_(input));
    return dropout_(project_out_(attention_->attend(queries, seen, details.visible_memory)));
  }

  std::vector<Split> splits() override {
    return {{.inlets = {{&project_memory_, 2}, {&project_queries_, 1}},
             .outlet = &project_out_,
             .attention = attention_.get()}};
  }

 private:
  Slot& project_memory_;
  Slot& project_queries_;
  std::shared_ptr<Attention> attention_;
  Slot& project_out_;
  const Slot& dropout_;
};

class FeedForward : public Layer, public Splittable {
 public:
  explicit FeedForward(const TransformerOptions& options)
      : widen_(add_slot("c_fc", projection(options, options.hidden_width))),
        activate_(add_slot("act", std::make_shared<Activation>(options.activation))),
        narrow_(add_slot("c_proj", residual_projection(options, options.hidden_width))),
        dropout_(add_slot("dropout", torch::nn::Dropout(options.residual_dropout))) {}

  at::Tensor forward(const at::Tensor& input) override {
    return dropout_(narrow_(activate_(widen_(input))));
  }

  std::vector<Split> splits() override { return {{.inlets = {{&widen_}}, .outlet = &narrow_}}; }

 private:
  Slot& widen_;
  const Slot& activate_;
  Slot& narrow_;
  const Slot& dropout_;
};

class Block : public SidedLayer {
 public:
  Block(const TransformerOptions& options, int64_t index) {
    add_branch(options, "ln_1", "attn", std::make_shared<SelfAttention>(options, index));
    if (options.cross_attention) {
      add_branch(options, "ln_cross_attn", "crossattention",
                 std::make_shared<CrossAttention>(options, index));
    }
    add_branch(options, "ln_2", "mlp", std::make_shared<FeedForward>(options));
  }

  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override {
    at::Tensor sum = input;
    for (const auto& [norm, body] : branches_) sum = sum + (*body)((*norm)(sum), side);
    return sum;
  }

 private:
  struct Branch {
    const Slot* norm;
    const Slot* body;
  };

  void add_branch(const TransformerOptions& options, const char* norm_name, const char* body_name,
                  AnyLayer body) {
    branches_.push_back(
        {&add_slot(norm_name, make_layer_norm(options)), &add_slot(body_name, std::move(body))});
  }

  std::vector<Branch> branches_;
};

}  // namespace

std::shared_ptr<Layer> make_transformer_block(const TransformerOptions& options, int64_t index) {
  return std::make_shared<Block>(options, index);
}

AnyLayer make_layer_norm(const TransformerOptions& options) {
  return torch::nn::LayerNorm(
      torch::nn::LayerNormOptions({options.width}).eps(options.layer_norm_epsilon));
}

}  // namespace composer::nn::detail
