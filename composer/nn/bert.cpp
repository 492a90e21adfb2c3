#include <composer/nn/bert.h>

#include <utility>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/nn/detail/attention_details.h>
#include <composer/nn/layers.h>

namespace composer::nn {
namespace {

BertOptions checked_bert_options(const BertOptions& options) {
  if (options.heads < 1 || options.width < 1 || options.width % options.heads != 0) {
    throw ConfigError("BERT's width of {} must be a multiple of its {} heads; change either",
                      options.width, options.heads);
  }
  if (options.padding_id >= options.vocab_size) {
    throw ConfigError("BERT's pad_token_id is {}, but its vocab_size is only {}; lower the id",
                      options.padding_id, options.vocab_size);
  }
  return options;
}

}  // namespace

class Bert::Embeddings : public Layer {
 public:
  explicit Embeddings(const BertOptions& sizes)
      : words(register_module("word_embeddings",
                              std::make_shared<Embedding>(Embedding::Options{
                                  sizes.vocab_size, sizes.width, sizes.padding_id}))),
        positions_(register_module("position_embeddings",
                                   std::make_shared<PositionEmbedding>(sizes.positions, sizes.width,
                                                                       "max_position_embeddings"))),
        types_(register_module(
            "token_type_embeddings",
            std::make_shared<Embedding>(Embedding::Options{.rows = sizes.token_types,
                                                           .width = sizes.width,
                                                           .id_name = "token type",
                                                           .size_key = "type_vocab_size"}))),
        norm_(add_slot("LayerNorm", sizes.layer_norm())),
        dropout_(add_slot("dropout", torch::nn::Dropout(sizes.dropout))) {
    for (const at::Tensor& weight : {words->weight, positions_->weight, types_->weight}) {
      weight.detach().mul_(sizes.deviation);
    }
  }

  at::Tensor forward(const at::Tensor& ids) override { return embed({ids}, {}); }

  at::Tensor embed(const Tokens& tokens, const at::Tensor& types) {
    const at::Tensor& ids = tokens.ids;
    const at::Tensor positions =
        tokens.positions.defined() ? tokens.positions : at::arange(ids.size(1), ids.options());
    const at::Tensor sum = words->forward(ids) +
                           types_->forward(types.defined() ? types : ids.new_zeros({1})) +
                           positions_->forward(positions);
    return dropout_(norm_(sum));
  }

  const std::shared_ptr<Embedding> words;

 private:
  std::shared_ptr<PositionEmbedding> positions_;
  std::shared_ptr<Embedding> types_;
  const Slot& norm_;
  const Slot& dropout_;
};

Bert::Bert(const BertOptions& bert_options)
    : options(checked_bert_options(bert_options)),
      embeddings_(register_module("embeddings", std::make_shared<Embeddings>(options))),
      layers_(register_module("encoder", std::make_shared<torch::nn::Module>())
                  ->register_module("layer", std::make_shared<Sequential>())) {
  for (int64_t i = 0; i < options.layers; ++i) {
    layers_->add_slot(std::to_string(i), std::make_shared<BertLayer>(options)).mark_segment();
  }
}

at::Tensor Bert::run(const Tokens& tokens, const at::Tensor& types) {
  const at::Tensor& ids = tokens.ids;
  const auto is_like_ids = [&](const at::Tensor& tensor) {
    return tensor.sizes() == ids.sizes() && tensor.dim() == 2 &&
           (tensor.scalar_type() == at::kLong || tensor.scalar_type() == at::kInt);
  };
  for (const at::Tensor& tensor : {ids, types}) {
    if (!tensor.defined() || is_like_ids(tensor)) continue;
    throw Error("BERT takes token ids and their types as integers [rows, tokens], but got {} {}",
                at::toString(tensor.scalar_type()), fmt::format("{}", tensor.sizes()));
  }
  at::Tensor hidden = embeddings_->embed(tokens, types);
  const SideInputs side{.details = detail::AttentionDetails{.visible = visibility(tokens, tokens)}};
  for (const Slot& layer : layers_->slots()) hidden = layer(hidden, side);
  return hidden;
}

DeferredLogits Bert::head(at::Tensor hidden, at::Tensor bias) const {
  return {std::move(hidden), embeddings_->words->weight, std::move(bias)};
}

}  // namespace composer::nn
