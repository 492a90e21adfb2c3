#include <composer/embedding/detail/aten_rows.h>

#include <cstdint>
#include <optional>
#include <tuple>

#include <ATen/ATen.h>

#include <composer/kernels/detail/random_bits.h>

namespace composer::detail {
namespace {

/// For each of `starts`, the rows of `matrix` from there up to the next start, pooled in order.
at::Tensor pool_rows(const at::Tensor& matrix, const at::Tensor& rows, const at::Tensor& starts,
                     const at::Tensor& factors, Pooling pooling) {
  return std::get<0>(at::embedding_bag(matrix, rows, starts, /*scale_grad_by_freq=*/false,
                                       /*mode=*/pooling == Pooling::mean ? 1 : 0, /*sparse=*/false,
                                       factors.defined() ? std::optional(factors) : std::nullopt));
}

/// The draws of the CPU's tables, for these rows and columns.
at::Tensor rounding_noise(RandomKey key, const at::Tensor& ids, const Share& columns) {
  constexpr int64_t low_half = 0xFFFFFFFF;
  const at::Tensor of_rows = key_bits(key_bits(~ids) ^ as_signed(key.bits()));
  at::Tensor words =
      (of_rows.unsqueeze(1) + at::arange(columns.begin, columns.end, ids.options())) & low_half;
  words = (xor_shifted(words, 16) * int64_t{0x85EBCA6B}) & low_half;
  words = (xor_shifted(words, 13) * int64_t{0xC2B2AE35}) & low_half;
  return words.bitwise_right_shift(19).to(at::kFloat) * 0x1p-13;
}

/// To one of the two nearest fp16 numbers, so that the mean is `exact`.
at::Tensor round_at_random(const at::Tensor& exact, const at::Tensor& noise) {
  constexpr int32_t exponent_bits = 0x7F800000;
  const at::Tensor power_of_two = (exact.view(at::kInt) & exponent_bits).view(at::kFloat);
  const at::Tensor gap = (power_of_two * 0x1p-10).clamp(0x1p-24, 32.0);
  return (((exact.abs() / gap) + noise).floor() * gap).copysign(exact).to(at::kHalf);
}

}  // namespace

void pool_with_aten(const EmbeddingTable& table, const JaggedTensor& bags,
                    const at::Tensor& offsets, const at::Tensor& pooled) {
  const int64_t first_row = table.part().rows.begin;
  at::Tensor matrix = table.weight();
  at::Tensor rows = first_row == 0 ? bags.values() : bags.values() - first_row;
  if (matrix.scalar_type() == at::kHalf) {
    // ATen would round the sums to fp16.
    matrix = matrix.index_select(0, rows).to(at::kFloat);
    rows = at::arange(rows.numel(), rows.options());
  }
  pooled.copy_(
      pool_rows(matrix, rows, offsets.slice(0, 0, -1), bags.weights(), table.options().pooling));
}

void update_with_aten(const EmbeddingTable& table, const RowStep& step, const SortedUses& uses,
                      const at::Tensor& gradient) {
  // Counting the distinct rows would wait, so each use has a row in all that follows. The last use
  // of an id gets the sum of its gradients, and all of them store what that one has computed.
  const at::Tensor firsts = at::searchsorted(uses.ids, uses.ids);
  const at::Tensor lasts =
      at::searchsorted(uses.ids, uses.ids, /*out_int32=*/false, /*right=*/true) - 1;
  const at::Tensor sums = pool_rows(gradient, uses.bags, firsts, uses.factors, Pooling::sum);

  const auto& [held, columns] = table.part();
  const at::Tensor rows = uses.ids - held.begin;
  const auto load = [&](const at::Tensor& from) { return from.index_select(0, rows); };
  const auto store = [&](const at::Tensor& values, const at::Tensor& to) {
    to.index_copy_(0, rows, values.index_select(0, lasts));
  };

  at::Tensor direction =
      sums.narrow(1, columns.begin - step.gradient_columns.begin, columns.size());
  if (is_adam(step.rule)) {
    direction = load(table.first_moment()).lerp_(direction, step.first_share);
    store(direction, table.first_moment());
  }
  at::Tensor change = direction * step.lr;
  if (step.rule != RowRule::sgd) {
    const at::Tensor squares =
        is_rowwise(step.rule) ? (sums * sums).mean(1, /*keepdim=*/true) : sums * sums;
    const at::Tensor before = load(table.second_moment());
    const at::Tensor moment =
        is_adam(step.rule) ? before.lerp(squares, step.second_share) : before + squares;
    store(moment, table.second_moment());
    const at::Tensor divisor = (moment.sqrt() * step.root_scale) + step.eps;
    // With an eps of 0, a row that has had no gradient stays as it is.
    change.div_(divisor).masked_fill_(divisor.eq(0), 0);
  }

  const at::Tensor& weight = table.weight();
  const at::Tensor exact = load(weight).to(at::kFloat) - change;
  const bool is_half = weight.scalar_type() == at::kHalf;
  store(is_half ? round_at_random(exact, rounding_noise(step.rounding, uses.ids, columns)) : exact,
        weight);
}

}  // namespace composer::detail
