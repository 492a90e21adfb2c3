#pragma once

namespace composer::detail {

/// Visits each member of a Timestamp with the name that it is saved under.
template <class Time, class Visit>
void for_each_counter(Time& time, const Visit& visit) {
  visit("iteration", time.iteration);
  visit("epoch", time.epoch);
  visit("batch", time.batch);
  visit("sample", time.sample);
  visit("token", time.token);
  visit("batch_in_epoch", time.batch_in_epoch);
  visit("sample_in_epoch", time.sample_in_epoch);
  visit("token_in_epoch", time.token_in_epoch);
  visit("total_seconds", time.total_seconds);
  visit("epoch_seconds", time.epoch_seconds);
  visit("batch_seconds", time.batch_seconds);
}

}  // namespace composer::detail
