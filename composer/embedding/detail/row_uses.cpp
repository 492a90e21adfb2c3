#include <composer/embedding/detail/row_uses.h>

#include <array>
#include <bit>
#include <numeric>

namespace composer::detail {
namespace {

constexpr int digit_bits = 11;

bool has(RowShare share, uint32_t row) {
  const int64_t hash = uint32_t{row * 0x9E3779B1U};
  return (hash * share.count) >> 32 == share.index;
}

std::vector<RowUse> collect(std::span<const BagGradients> lookups, int64_t first_row,
                            RowShare share) {
  size_t total = 0;
  for (const auto& [bags, gradient, stride] : lookups) {
    for (int64_t i = 0; i < bags.offsets.back(); ++i) {
      total += has(share, bags.ids[i] - first_row) ? 1 : 0;
    }
  }
  // Every use is written and only some are kept, which saves a branch that cannot be predicted.
  std::vector<RowUse> uses(total + 1);
  size_t kept = 0;
  for (const auto& [bags, gradient, stride] : lookups) {
    for (int64_t bag = 0; bag < bags.size(); ++bag) {
      for (int64_t i = bags.offsets[bag]; i < bags.offsets[bag + 1]; ++i) {
        const auto row = static_cast<uint32_t>(bags.ids[i] - first_row);
        uses[kept] = {row, bags.factor(bag, i), gradient + (bag * stride)};
        kept += has(share, row) ? 1 : 0;
      }
    }
  }
  uses.pop_back();
  return uses;
}

void sort_by_digit(std::span<const RowUse> from, std::span<RowUse> to, int shift) {
  std::array<size_t, 1 << digit_bits> places{};
  const auto digit = [&](const RowUse& use) { return (use.row >> shift) % places.size(); };
  for (const RowUse& use : from) ++places[digit(use)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
  for (const RowUse& use : from) to[places[digit(use)]++] = use;
}

}  // namespace

std::vector<RowUse> sorted_uses(std::span<const BagGradients> lookups, const Share& held,
                                RowShare share) {
  std::vector<RowUse> uses = collect(lookups, held.begin, share);
  if (uses.empty()) return uses;
  std::vector<RowUse> spare(uses.size());
  const int bits = std::bit_width(static_cast<uint64_t>(held.size() - 1));
  for (int shift = 0; shift < bits; shift += digit_bits) {
    sort_by_digit(uses, spare, shift);
    uses.swap(spare);
  }
  return uses;
}

}  // namespace composer::detail
