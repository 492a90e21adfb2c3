#include <composer/trainer/detail/recomputation.h>

#include <algorithm>

#include <composer/base/error.h>
#include <composer/core/state.h>
#include <composer/nn/recompute.h>

namespace composer::detail {

void Recomputation::on(Event event, State& state) {
  if (event != Event::before_load && event != Event::fit_start) return;
  const auto segments = nn::find_segments(state.model->network(), hparams_.checkpoints);
  if (segments.empty()) {
    throw ConfigError(
        "recompute needs segments, and this model marks none; name layers that sit in slots in "
        "recompute.checkpoints, call Slot::mark_segment in the model, or remove recompute");
  }
  const int count = static_cast<int>(segments.size());
  const std::vector<int>& kept = hparams_.no_recompute_segments;
  if (!kept.empty() && std::ranges::max(kept) >= count) {
    throw ConfigError(
        "recompute.no_recompute_segments has {}, but the segments go from 0 ({}) to {} ({}); use "
        "numbers in that range",
        std::ranges::max(kept), segments.front().path, count - 1, segments.back().path);
  }
  wrappers_.clear();
  for (int i = 0; i < count; ++i) {
    if (std::ranges::count(kept, i) == 0) wrappers_.push_back(nn::recompute(*segments[i].slot));
  }
}

}  // namespace composer::detail
