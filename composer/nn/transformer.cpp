#include <composer/nn/transformer.h>

#include <utility>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/nn/detail/attention_details.h>
#include <composer/nn/detail/transformer_block.h>
#include <composer/nn/layers.h>

namespace composer::nn {
namespace {

TransformerOptions checked(const TransformerOptions& options) {
  if (options.heads < 1 || options.width < 1 || options.width % options.heads != 0) {
    throw ConfigError(
        "a transformer's width of {} must be a multiple of its {} heads; change either",
        options.width, options.heads);
  }
  return options;
}

auto make_position_embedding(const TransformerOptions& options) {
  if (!options.positions) return std::make_shared<PositionEmbedding>(options.width);
  auto learnt =
      std::make_shared<PositionEmbedding>(*options.positions, options.width, options.positions_key);
  learnt->weight.detach().mul_(options.deviation);
  return learnt;
}

auto make_blocks(const TransformerOptions& options) {
  auto blocks = std::make_shared<Sequential>();
  for (int64_t i = 0; i < options.layers; ++i) {
    blocks->push_back(detail::make_transformer_block(options, i)).mark_segment();
  }
  return blocks;
}

}  // namespace

Transformer::Transformer(const TransformerOptions& transformer_options)
    : options(checked(transformer_options)),
      token_embedding_(register_module("wte", std::make_shared<Embedding>(Embedding::Options{
                                                  options.vocab_size, options.width}))),
      position_embedding_(register_module("wpe", make_position_embedding(options))),
      dropout_(add_slot("drop", torch::nn::Dropout(options.embedding_dropout))),
      blocks_(register_module("h", make_blocks(options))),
      norm_(add_slot("ln_f", detail::make_layer_norm(options))) {
  token_embedding_->weight.detach().mul_(options.deviation);
}

at::Tensor Transformer::run(const Tokens& tokens, const Memory& memory, KeyValueCache* cache) {
  const at::Tensor& ids = tokens.ids;
  if (ids.dim() != 2 || !at::isIntegralType(ids.scalar_type(), /*includeBool=*/false)) {
    throw Error("a transformer takes token ids [rows, tokens], but was given {} of shape {}",
                at::toString(ids.scalar_type()), fmt::format("{}", ids.sizes()));
  }
  const int64_t first = cache != nullptr ? cache->length() : 0;
  const at::Tensor positions = tokens.positions.defined()
                                   ? tokens.positions
                                   : at::arange(first, first + ids.size(1), ids.options());
  at::Tensor hidden = dropout_(at::add(position_embedding_->forward(positions),
                                       token_embedding_->forward(ids), options.embedding_scale));

  SideInputs side{.details =
                      detail::AttentionDetails{.visible = visibility(tokens, tokens),
                                               .visible_memory = visibility(tokens, memory.tokens),
                                               .cache = cache}};
  if (memory.states.defined()) side.activations = {memory.states};
  for (const Slot& block : blocks_->slots()) hidden = block(hidden, side);
  if (cache != nullptr) cache->advance(ids.size(1));
  return norm_(hidden);
}

DeferredLogits Transformer::head(at::Tensor hidden) const {
  return {.hidden = std::move(hidden), .weight = token_embedding_->weight};
}

}  // namespace composer::nn
