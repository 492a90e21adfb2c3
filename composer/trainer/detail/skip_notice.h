#pragma once

#include <string_view>

#include <fmt/format.h>

#include <composer/core/state.h>
#include <composer/data/dataset_extras.h>

namespace composer::detail {

/// Tells the loggers if the data has skipped more samples since they last heard.
inline void notice_skips(const State& state, Dataset& data, std::string_view label) {
  auto* skipper = dynamic_cast<SkipsSamples*>(&data);
  if (skipper == nullptr) return;
  if (const auto report = skipper->take_skip_report()) {
    state.notice(fmt::format("'{}' has {}", label, *report));
  }
}

}  // namespace composer::detail
