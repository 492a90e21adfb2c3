#include <composer/checkpoint/retention.h>

#include <algorithm>

namespace composer {

bool Retention::is_permanent(std::span<const SavedCheckpoint> earlier, int64_t saved_at) const {
  return permanent_seconds && std::ranges::none_of(earlier, [&](const SavedCheckpoint& other) {
           return other.info.permanent && saved_at - other.info.saved_at < *permanent_seconds;
         });
}

const SavedCheckpoint* Retention::best(std::span<const SavedCheckpoint> saved) const {
  const SavedCheckpoint* found = nullptr;
  double highest = 0;
  for (const SavedCheckpoint& checkpoint : saved) {
    const auto score = checkpoint.info.scores.find(best_score);
    if (score == checkpoint.info.scores.end()) continue;
    const double merit = lower_is_better ? -score->second : score->second;
    if (found != nullptr && merit <= highest) continue;
    found = &checkpoint;
    highest = merit;
  }
  return found;
}

std::vector<std::string> Retention::expired(std::span<const SavedCheckpoint> saved) const {
  if (newest < 0 || std::ssize(saved) <= newest) return {};
  const SavedCheckpoint* kept = best(saved);
  std::vector<std::string> names;
  for (const SavedCheckpoint& checkpoint : saved.first(saved.size() - newest)) {
    if (!checkpoint.info.permanent && &checkpoint != kept) names.push_back(checkpoint.name);
  }
  return names;
}

}  // namespace composer
