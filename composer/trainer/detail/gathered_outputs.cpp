#include <composer/trainer/detail/gathered_outputs.h>

#include <algorithm>
#include <string_view>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

/// What says in this field that a place holds no token.
int filler_of(std::string_view name) {
  constexpr int ignored_label = -100;
  if (name == "labels") return ignored_label;
  return name.ends_with("paddings") || name == "logprobs" ? 1 : 0;
}

void pad_to_longest(std::vector<at::Tensor>& pieces, int filler) {
  int64_t longest = 0;
  for (const at::Tensor& piece : pieces) longest = std::max(longest, piece.size(1));
  for (at::Tensor& piece : pieces) {
    // The margins come in pairs, from the last dimension back.
    std::vector<int64_t> margins(2 * (piece.dim() - 1));
    margins.back() = longest - piece.size(1);
    if (margins.back() > 0) piece = at::constant_pad_nd(piece, margins, filler);
  }
}

}  // namespace

void GatheredOutputs::add(const Batch& batch, const Outputs& outputs) {
  is_text_ = batch.tokens() > 0;
  for (const auto& [name, tensor] : outputs.all()) pieces_[name].push_back(tensor.cpu());
}

NamedTensors GatheredOutputs::joined() const {
  NamedTensors all;
  for (const auto& [name, pieces] : pieces_) {
    std::vector<at::Tensor> rows = at::atleast_1d(pieces);
    if (is_text_ && rows.front().dim() > 1) pad_to_longest(rows, filler_of(name));
    all[name] = at::cat(rows);
  }
  return all;
}

}  // namespace composer::detail
