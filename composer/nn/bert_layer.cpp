#include <utility>

#include <torch/nn.h>

#include <composer/nn/bert.h>
#include <composer/nn/detail/attention_details.h>
#include <composer/nn/layers.h>

namespace composer::nn {

class BertLayer::Widening : public Layer {
 public:
  explicit Widening(const BertOptions& sizes)
      : dense(add_slot("dense", sizes.linear(sizes.width, sizes.hidden_width))),
        activate_(add_slot("intermediate_act_fn", std::make_shared<Activation>(sizes.activation))) {
  }

  at::Tensor forward(const at::Tensor& input) override { return activate_(dense(input)); }

  Slot& dense;

 private:
  const Slot& activate_;
};

/// Ends a branch. Its side activation, if it has one, is what the branch began with.
class BertLayer::Narrowing : public Layer {
 public:
  Narrowing(const BertOptions& sizes, int64_t inputs)
      : dense(add_slot("dense", sizes.linear(inputs, sizes.width))),
        norm_(add_slot("LayerNorm", sizes.layer_norm())),
        dropout_(add_slot("dropout", torch::nn::Dropout(sizes.dropout))) {}

  at::Tensor forward(const at::Tensor& input) override { return forward_with(input, {}); }
  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override {
    const at::Tensor branch = dropout_(dense(input));
    return norm_(side.activations.empty() ? branch : branch + side.activations[0]);
  }

  Slot& dense;

 private:
  const Slot& norm_;
  const Slot& dropout_;
};

class BertLayer::SelfAttention : public Layer, public Splittable {
 public:
  explicit SelfAttention(const BertOptions& sizes)
      : projections_(register_module("self", std::make_shared<Sequential>())),
        attention_(register_module("attention", std::make_shared<Attention>(AttentionOptions{
                                                    .heads = sizes.heads,
                                                    .head_size = sizes.width / sizes.heads,
                                                    .dropout = sizes.attention_dropout}))),
        output_(register_module("output", std::make_shared<Narrowing>(sizes, sizes.width))) {
    for (const char* name : {"query", "key", "value"}) {
      projections_->add_slot(name, sizes.linear(sizes.width, sizes.width));
    }
  }

  at::Tensor forward(const at::Tensor& input) override { return forward_with(input, {}); }
  at::Tensor forward_with(const at::Tensor& input, const SideInputs& side) override {
    std::vector<at::Tensor> parts;
    for (const Slot& project : projections_->slots()) {
      parts.push_back(attention_->split_heads(project(input)));
    }
    const at::Tensor visible = detail::attention_details(side).visible;
    return output_->forward_with(attention_->attend(parts[0], {parts[1], parts[2]}, visible),
                                 {.activations = {input}});
  }

  std::vector<Split> splits() override {
    Split split{.outlet = &output_->dense, .attention = attention_.get()};
    for (Slot& project : projections_->slots()) split.inlets.push_back({&project});
    return {split};
  }

 private:
  std::shared_ptr<Layer> projections_;
  std::shared_ptr<Attention> attention_;
  std::shared_ptr<Narrowing> output_;
};

AnyLayer BertOptions::linear(int64_t inputs, int64_t outputs) const {
  auto layer = std::make_shared<Linear>(LinearOptions{inputs, outputs});
  layer->weight.detach().normal_(0, deviation);
  layer->bias.detach().zero_();
  return layer;
}

AnyLayer BertOptions::layer_norm() const {
  return torch::nn::LayerNorm(torch::nn::LayerNormOptions({width}).eps(layer_norm_epsilon));
}

BertLayer::BertLayer(const BertOptions& bert_options)
    : options(bert_options),
      attention_(add_slot("attention", std::make_shared<SelfAttention>(options))),
      intermediate_(add_slot("intermediate", std::make_shared<Widening>(options))),
      output_(add_slot("output", std::make_shared<Narrowing>(options, options.hidden_width))) {}

at::Tensor BertLayer::forward_with(const at::Tensor& input, const SideInputs& side) {
  const at::Tensor attended = attention_(input, side);
  if (!has_own_feed_forward()) return output_(attended);
  return output_(intermediate_(attended), {.activations = {attended}});
}

std::vector<Split> BertLayer::splits() {
  auto* const widening = intermediate_.module()->as<Widening>();
  auto* const narrowing = output_.module()->as<Narrowing>();
  if (widening == nullptr || narrowing == nullptr) return {};
  return {{.inlets = {{&widening->dense}}, .outlet = &narrowing->dense}};
}

bool BertLayer::has_own_feed_forward() const {
  return output_.module()->as<Narrowing>() != nullptr;
}

void BertLayer::replace_feed_forward(AnyLayer block) {
  intermediate_.replace(torch::nn::Identity());
  output_.replace(std::move(block));
}

}  // namespace composer::nn
