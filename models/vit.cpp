#include <composer/models/vit.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include <torch/nn.h>

#include <composer/base/error.h>
#include <composer/models/detail/parts.h>

namespace composer {
namespace {

constexpr int64_t patch_size = 16;
constexpr int64_t width = 384;
constexpr int64_t heads = 6;
constexpr int64_t hidden_width = 4 * width;
constexpr int64_t default_image_size = 224;

/// The nearest number of whole patches.
int64_t patches_in(int64_t pixels) {
  return std::max<int64_t>((pixels + (patch_size / 2)) / patch_size, 1);
}

std::shared_ptr<nn::Sequential> chain(std::initializer_list<nn::AnyLayer> layers) {
  return std::make_shared<nn::Sequential>(layers);
}

torch::nn::LayerNorm layer_norm() {
  return torch::nn::LayerNorm(torch::nn::LayerNormOptions({width}));
}

/// From images to a row of pixels for each patch: [N, patches, 16 * 16 * C].
class Patches : public nn::Layer {
 public:
  at::Tensor forward(const at::Tensor& input) override {
    const int64_t rows = patches_in(input.size(2));
    const int64_t columns = patches_in(input.size(3));
    const std::array size{rows * patch_size, columns * patch_size};
    const at::Tensor images = input.sizes().slice(2).equals(size)
                                  ? input
                                  : at::upsample_bilinear2d(input, size, /*align_corners=*/false);
    return images.reshape({input.size(0), input.size(1), rows, patch_size, columns, patch_size})
        .permute({0, 2, 4, 3, 5, 1})
        .flatten(3)
        .flatten(1, 2);
  }
};

class SelfAttention : public nn::Layer {
 public:
  explicit SelfAttention(double dropout)
      : to_qkv_(add_slot("to_qkv", std::make_shared<nn::Linear>(
                                       nn::LinearOptions{width, 3 * width, /*bias=*/false}))),
        to_out_(add_slot("to_out",
                         chain({detail::linear(width, width), torch::nn::Dropout(dropout)}))) {}

  at::Tensor forward(const at::Tensor& input) override {
    // Each is [N, heads, tokens, width / heads].
    const auto qkv = to_qkv_(input).unflatten(2, {3, heads, -1}).transpose(1, 3).unbind(2);
    const at::Tensor attended = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
    return to_out_(attended.transpose(1, 2).flatten(2));
  }

 private:
  const nn::Slot& to_qkv_;
  const nn::Slot& to_out_;
};

/// x + fn(norm(x)).
class PreNorm : public nn::Sequential {
 public:
  explicit PreNorm(nn::AnyLayer fn) {
    add_slot("norm", layer_norm());
    add_slot("fn", std::move(fn));
  }

  at::Tensor forward(const at::Tensor& input) override {
    return Sequential::forward(input) + input;
  }
};

auto make_vit_blocks(int64_t depth, double dropout) {
  const auto layers = std::make_shared<nn::Sequential>();
  for (int64_t i = 0; i < depth; ++i) {
    const auto attention = std::make_shared<SelfAttention>(dropout);
    const auto feed_forward = std::make_shared<nn::Sequential>();
    feed_forward->add_slot(
        "net",
        chain({detail::linear(width, hidden_width), torch::nn::GELU(), torch::nn::Dropout(dropout),
               detail::linear(hidden_width, width), torch::nn::Dropout(dropout)}));
    const auto layer =
        chain({std::make_shared<PreNorm>(attention), std::make_shared<PreNorm>(feed_forward)});
    layers->push_back(layer).mark_segment();
  }
  auto transformer = std::make_shared<nn::Sequential>();
  transformer->add_slot("layers", layers);
  return transformer;
}

class VisionTransformer : public nn::Layer {
 public:
  /// The position embedding is learnt for a square of `side` x `side` patches.
  VisionTransformer(const ViTSmallPatch16Hparams& hparams, int64_t channels, int64_t side,
                    int64_t outputs)
      : side_(side),
        positions_(register_parameter("pos_embedding", at::randn({1, (side * side) + 1, width}))),
        class_token_(register_parameter("cls_token", at::randn({1, 1, width}))),
        embed_(add_slot("to_patch_embedding",
                        chain({std::make_shared<Patches>(),
                               detail::linear(channels * patch_size * patch_size, width)}))),
        dropout_(add_slot("dropout", torch::nn::Dropout(hparams.embedding_dropout))),
        transformer_(add_slot("transformer", make_vit_blocks(hparams.depth, hparams.dropout))),
        head_(add_slot("mlp_head", chain({layer_norm(), detail::linear(width, outputs)}))) {}

  at::Tensor forward(const at::Tensor& input) override {
    const at::Tensor tokens =
        at::cat({class_token_.expand({input.size(0), -1, -1}), embed_(input)}, 1) +
        positions_for(patches_in(input.size(2)), patches_in(input.size(3)));
    return head_(transformer_(dropout_(tokens)).select(1, 0));
  }

 private:
  /// A patch gets the embedding of its place in the image, whatever the image's size.
  at::Tensor positions_for(int64_t rows, int64_t columns) const {
    if (rows == side_ && columns == side_) return positions_;
    const at::Tensor grid = positions_.slice(1, 1).transpose(1, 2).unflatten(2, {side_, side_});
    const at::Tensor resized =
        at::upsample_bicubic2d(grid, {rows, columns}, /*align_corners=*/false);
    return at::cat({positions_.slice(1, 0, 1), resized.flatten(2).transpose(1, 2)}, 1);
  }

  int64_t side_;
  at::Tensor positions_;
  at::Tensor class_token_;
  const nn::Slot& embed_;
  const nn::Slot& dropout_;
  const nn::Slot& transformer_;
  const nn::Slot& head_;
};

}  // namespace

void ViTSmallPatch16Hparams::describe(Schema& s) {
  constexpr int most = 4096;
  s.field("image_size", image_size,
          "The side that positions are learnt for; by default the dataset's longer one")
      .at_least(patch_size)
      .at_most(most);
  s.field("channels", channels, "Of an image; by default the dataset's").at_least(1).at_most(most);
  s.field("dropout", dropout, "Dropout inside the transformer").at_least(0).below(1);
  s.field("embedding_dropout", embedding_dropout, "Dropout of the transformer's input")
      .at_least(0)
      .below(1);
  s.field("depth", depth, "Layers of the transformer").at_least(1).at_most(256);
  s.mixin(common);
  s.check(image_size.value_or(0) % patch_size == 0, "image_size", "must be a multiple of 16");
}

std::shared_ptr<Model> ViTSmallPatch16::build(const ViTSmallPatch16Hparams& hparams,
                                              const DataShape& data) {
  const int64_t channels =
      detail::image_channels(info.name, data, {.default_channels = hparams.channels.value_or(3)});
  if (hparams.channels && *hparams.channels != channels) {
    throw ConfigError("the model's channels is {}, but the dataset's images have {}; remove it",
                      *hparams.channels, channels);
  }
  const int64_t size = hparams.image_size.value_or(
      data.input.empty() ? default_image_size : std::max(data.input[1], data.input[2]));
  const auto network = std::make_shared<VisionTransformer>(hparams, channels, patches_in(size),
                                                           hparams.common.outputs(data));
  return hparams.common.make_model(network, data);
}

}  // namespace composer
