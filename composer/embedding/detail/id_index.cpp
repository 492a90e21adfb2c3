#include <composer/embedding/detail/id_index.h>

#include <algorithm>
#include <array>

#include <composer/base/error.h>
#include <composer/base/random.h>

namespace composer::detail {

IdIndex::IdIndex(int64_t expected) {
  ids_.reserve(expected);
  make_room(std::max<int64_t>(expected, 1));
}

int64_t IdIndex::add(int64_t id) {
  size_t slot = slot_of(id, home_of(id));
  if (slots_[slot] != empty) return slots_[slot];
  if (size() == max_size) throw DataError("there are more than {} distinct ids", max_size);
  if (2 * ids_.size() == slots_.size()) {
    make_room(2 * size());
    slot = slot_of(id, home_of(id));
  }
  slots_[slot] = size();
  ids_.push_back(id);
  return slots_[slot];
}

void IdIndex::find(std::span<const int64_t> ids, std::span<int64_t> numbers) const {
  // A search misses the cache twice, at its slot and at its id. Those of a group overlap.
  constexpr size_t group = 32;
  std::array<size_t, group> homes{};
  for (size_t first = 0; first < ids.size(); first += group) {
    const size_t count = std::min(group, ids.size() - first);
    for (size_t i = 0; i < count; ++i) {
      homes[i] = home_of(ids[first + i]);
      __builtin_prefetch(&slots_[homes[i]]);
    }
    for (size_t i = 0; i < count; ++i) {
      if (slots_[homes[i]] != empty) __builtin_prefetch(&ids_[slots_[homes[i]]]);
    }
    for (size_t i = 0; i < count; ++i) {
      const uint32_t number = slots_[slot_of(ids[first + i], homes[i])];
      numbers[first + i] = number == empty ? absent : number;
    }
  }
}

size_t IdIndex::home_of(int64_t id) const {
  // Scales the hash to the table's size, which takes no division and no power of two.
  return (static_cast<__uint128_t>(RandomKey(id).bits()) * slots_.size()) >> 64;
}

size_t IdIndex::slot_of(int64_t id, size_t home) const {
  size_t slot = home;
  while (slots_[slot] != empty && ids_[slots_[slot]] != id) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slot;
}

void IdIndex::make_room(int64_t count) {
  slots_.assign(2 * count, empty);
  for (size_t number = 0; number < ids_.size(); ++number) {
    slots_[slot_of(ids_[number], home_of(ids_[number]))] = number;
  }
}

}  // namespace composer::detail
