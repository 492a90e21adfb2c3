#pragma once

#include <cstdint>
#include <memory>

#include <composer/nn/transformer.h>

namespace composer::nn::detail {

/// The layer of a Transformer with this index. Its side inputs hold AttentionDetails.
std::shared_ptr<Layer> make_transformer_block(const TransformerOptions& options, int64_t index);

AnyLayer make_layer_norm(const TransformerOptions& options);

}  // namespace composer::nn::detail
