#pragma once

#include <string_view>

#include <fmt/format.h>

#include <composer/core/state.h>
#include <composer/trainer/detail/mesh.h>

namespace composer::detail {

/// Tells the loggers if the data has skipped more samples since they last heard.
inline void notice_own_skips(const State& state, Dataset& data, std::string_view label) {
  if (const auto report = data.take_skip_report()) {
    state.notice(fmt::format("'{}' has {}", label, *report));
  }
}

/// The same for every rank's data. A collective.
inline void notice_skips(const State& state, Dataset& data, std::string_view label) {
  const auto reports = state.process_group->gather_text(data.take_skip_report().value_or(""));
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    if (!speaks_for_samples(state, static_cast<int>(rank))) continue;
    if (reports[rank].empty() || (rank > 0 && reports[rank] == reports.front())) continue;
    const std::string where = rank > 0 ? fmt::format("on rank {}, ", rank) : "";
    state.notice(fmt::format("{}'{}' has {}", where, label, reports[rank]));
  }
}

}  // namespace composer::detail
