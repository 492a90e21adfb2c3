#pragma once

#include <string_view>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// A learning-rate schedule. The multipliers of several schedulers multiply.
class COMPOSER_API Scheduler {
 public:
  static constexpr std::string_view kind = "scheduler";
  using Context = NoContext;

  virtual ~Scheduler() = default;
  virtual std::string_view name() const = 0;

  /// The factor of the initial rate for the batch that starts at `now`. Times that do not convert
  /// to one unit are a ConfigError, whatever `now` is.
  virtual double multiplier(const Timestamp& now, const Timeline& timeline) const = 0;
};

}  // namespace composer
