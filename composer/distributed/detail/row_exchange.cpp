#include <composer/distributed/detail/row_exchange.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/accumulate.h>

#include <composer/base/detail/divide_up.h>
#include <composer/distributed/detail/buckets.h>

namespace composer::detail {
namespace {

int64_t row_size(const RowExchange::Rows& tensor) {
  return c10::multiply_integers(tensor.own.sizes().slice(1));
}

}  // namespace

RowExchange::RowExchange(ProcessGroup& group, int64_t bytes, at::Device device) : group_(group) {
  constexpr int64_t least_per_rank = 1024;
  const int64_t step = least_per_rank * group.size();
  const int64_t size = divide_up(std::clamp<int64_t>(bytes, 1, bucket_bytes(group)), step) * step;
  buffer_ = at::zeros({size}, at::dtype(at::kByte).device(device));
}

void RowExchange::gather(std::span<const Rows> tensors) {
  const at::NoGradGuard no_grad;
  for_each_window(tensors, [&](const at::Tensor& buffer, std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const auto [own, in_buffer] = pair_own(piece, buffer);
      in_buffer.copy_(own);
    }
    group_.all_gather(buffer).wait();
    for (const Piece& piece : pieces) {
      if (!piece.tensor->whole.defined()) continue;
      pair_whole(piece, buffer, [](const auto& whole, const auto& from) { whole.copy_(from); });
    }
  });
}

void RowExchange::reduce(std::span<const Rows> tensors) {
  const at::NoGradGuard no_grad;
  for_each_window(tensors, [&](const at::Tensor& buffer, std::span<const Piece> pieces) {
    settle();
    for (const Piece& piece : pieces) {
      if (piece.tensor->whole.defined()) {
        pair_whole(piece, buffer, [](const auto& whole, const auto& to) { to.copy_(whole); });
      } else {
        buffer.narrow(1, piece.column, piece.length).zero_();
      }
      additions_.push_back(pair_own(piece, buffer));
    }
    reduction_ = group_.reduce_scatter(buffer);
  });
}

void RowExchange::settle() {
  const at::NoGradGuard no_grad;
  const auto additions = std::exchange(additions_, {});
  reduction_.wait();
  for (const auto& [own, sum] : additions) own.add_(sum);
}

void RowExchange::for_each_window(std::span<const Rows> tensors, const Window& exchange) const {
  const int ranks = group_.size();
  std::vector<Piece> pieces;
  at::Tensor typed;
  int64_t width = 0;
  const auto flush = [&] {
    if (width > 0) exchange(typed.narrow(0, 0, ranks * width).view({ranks, width}), pieces);
    pieces.clear();
    width = 0;
  };

  for (const Rows& tensor : tensors) {
    if (!typed.defined() || typed.dtype() != tensor.own.dtype()) {
      flush();
      typed = buffer_.view(tensor.own.scalar_type());
    }
    const int64_t room = typed.numel() / ranks;
    const int64_t longest = divide_up(tensor.count, ranks) * row_size(tensor);
    for (int64_t start = 0; start < longest;) {
      const int64_t length = std::min(longest - start, room - width);
      pieces.push_back({&tensor, start, length, width});
      start += length;
      width += length;
      if (width == room) flush();
    }
  }
  flush();
}

// The first few ranks have one row more than the others, so the whole is two matrices.
void RowExchange::pair_whole(const Piece& piece, const at::Tensor& buffer,
                             const Pair& visit) const {
  const Rows& tensor = *piece.tensor;
  const int64_t ranks = group_.size();
  const int64_t longer_ranks = tensor.count % ranks;
  const int64_t shorter = tensor.count / ranks * row_size(tensor);
  const int64_t longer = shorter + row_size(tensor);
  const auto visit_ranks = [&](int64_t first, int64_t count, int64_t shard) {
    const int64_t length = std::min(piece.length, shard - piece.start);
    if (count == 0 || length <= 0) return;
    const at::Tensor shards = flat(tensor.whole).narrow(0, first * longer, count * shard);
    visit(shards.view({count, shard}).narrow(1, piece.start, length),
          buffer.narrow(0, first, count).narrow(1, piece.column, length));
  };
  visit_ranks(0, longer_ranks, longer);
  visit_ranks(longer_ranks, ranks - longer_ranks, shorter);
}

std::pair<at::Tensor, at::Tensor> RowExchange::pair_own(const Piece& piece,
                                                        const at::Tensor& buffer) const {
  const at::Tensor own = flat(piece.tensor->own).slice(0, piece.start, piece.start + piece.length);
  return {own, buffer[group_.rank()].narrow(0, piece.column, own.numel())};
}

}  // namespace composer::detail
