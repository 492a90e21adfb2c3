#include <composer/checkpoint/detail/retention.h>

#include <algorithm>

namespace composer::detail {

bool Retention::is_permanent(std::span<const CheckpointInfo> earlier, int64_t saved_at) const {
  return permanent_seconds && std::ranges::none_of(earlier, [&](const CheckpointInfo& other) {
           return other.permanent && saved_at - other.saved_at < *permanent_seconds;
         });
}

const CheckpointInfo* Retention::best(std::span<const CheckpointInfo> saved) const {
  const CheckpointInfo* found = nullptr;
  double highest = 0;
  for (const CheckpointInfo& checkpoint : saved) {
    const auto score = checkpoint.scores.find(best_score);
    if (score == checkpoint.scores.end()) continue;
    const double merit = lower_is_better ? -score->second : score->second;
    if (found != nullptr && merit <= highest) continue;
    found = &checkpoint;
    highest = merit;
  }
  return found;
}

std::vector<std::string> Retention::expired(std::span<const CheckpointInfo> saved) const {
  if (newest < 0 || std::ssize(saved) <= newest) return {};
  const CheckpointInfo* kept = best(saved);
  const CheckpointInfo* last_sound = nullptr;
  for (const CheckpointInfo& checkpoint : saved) {
    if (!checkpoint.diverged) last_sound = &checkpoint;
  }
  std::vector<std::string> names;
  for (const CheckpointInfo& checkpoint : saved.first(saved.size() - newest)) {
    if (!checkpoint.permanent && &checkpoint != kept && &checkpoint != last_sound) {
      names.push_back(checkpoint.name);
    }
  }
  return names;
}

}  // namespace composer::detail
