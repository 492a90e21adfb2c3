#include <composer/base/timeline.h>

#include <algorithm>
#include <cmath>

#include <composer/base/error.h>

namespace composer {

Time Timeline::resolve(Time time) const {
  if (time.unit == TimeUnit::token && !counts_tokens) {
    throw ConfigError(
        "{} would never come, because these batches have no input_ids to count tokens in; use ep, "
        "ba or sp",
        time);
  }
  if (time.unit == TimeUnit::duration) {
    const Time total = resolve(max_duration);
    if (total.unit == TimeUnit::epoch && time.value != 0 && time.value != 1) {
      throw ConfigError(
          "{} of {} cannot be counted, because the length of an epoch is unknown; give "
          "max_duration in ba, or set train_subset_num_batches",
          time, max_duration);
    }
    return total.scaled(time.value);
  }
  if (time.unit == TimeUnit::iteration) {
    if (!iteration_length) {
      throw ConfigError("{} counts iterations, which have no length; set iteration_length", time);
    }
    return resolve(iteration_length->scaled(time.value));
  }
  if (time.unit == TimeUnit::epoch && batches_per_epoch) {
    return {time.value * static_cast<double>(*batches_per_epoch), TimeUnit::batch};
  }
  return time;
}

Time Timeline::resolve_scaled(Time time) const {
  // A fraction refers to max_duration, which is scaled already.
  return time.unit == TimeUnit::duration ? resolve(time) : resolve(time).scaled(schedule_ratio);
}

double Timeline::elapsed_fraction(const Timestamp& now) const {
  const Time total = resolve(max_duration);
  return total.value > 0 ? std::min(1.0, now.in(total.unit) / total.value) : 1.0;
}

bool Timeline::interval_passed(Time interval, const Timestamp& before, const Timestamp& now) const {
  if (interval.value <= 0) return false;
  if (interval.unit == TimeUnit::token) interval = resolve(interval);
  if (interval.unit == TimeUnit::duration) {
    const Time total = resolve(max_duration);
    // Without the allowance, 0.07 x 100 would round up to 8.
    interval = {std::ceil(interval.value * total.value * (1 - 1e-12)), total.unit};
  }
  return std::floor(now.in(interval.unit) / interval.value) >
         std::floor(before.in(interval.unit) / interval.value);
}

}  // namespace composer
