#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <composer/tuner/detail/search_space.h>
#include <composer/tuner/detail/trial_log.h>

namespace composer::detail {

/// Whether `a` does all the work of `b`. Stage 1 may beat stage 0, since it divides the update.
bool outworks(const Strategy& a, const Strategy& b, int64_t batch_size, int segments);

/// From the stage that needs the least memory, until one runs out of it.
void search_stages(const SearchSpace& space, TrialLog& log);

/// All segments recomputed, then none, then a bisection for the most that can be kept.
void search_segments(const SearchSpace& space, int segments, TrialLog& log);

/// Tries the candidates in order. With `prune`, only those that may fit and may win.
void search_jointly(std::span<const Trial> candidates, const Testbed& testbed, int segments,
                    bool prune, TrialLog& log);

/// The first of the candidates that is predicted to fit.
std::optional<Trial> choose_by_prediction(std::span<const Trial> candidates,
                                          const Testbed& testbed);

}  // namespace composer::detail
