#include <composer/datasets/detail/text/served_records.h>

#include <algorithm>

#include <composer/base/random.h>

namespace composer::detail {

ServedRecords::ServedRecords(const Holdout& holdout, int64_t total)
    : size_(holdout.size_of(total)), serves_held_(holdout.use_holdout), held_(holdout.holdout) {
  const Permutation order(total, RandomKey().with("holdout"));
  for (int64_t i = 0; i < holdout.holdout; ++i) held_[i] = order[i];
  std::ranges::sort(held_);
}

int64_t ServedRecords::operator[](int64_t index) const {
  if (serves_held_) return held_[index];
  // Before the held record at place i, `record - i` others come.
  const auto after = std::ranges::partition_point(
      held_, [&](const int64_t& record) { return record - (&record - held_.data()) <= index; });
  return index + (after - held_.begin());
}

}  // namespace composer::detail
