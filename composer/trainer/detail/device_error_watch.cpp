#include <composer/trainer/detail/device_error_watch.h>

#include <limits>
#include <string>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/core/state.h>

namespace composer::detail {
namespace {

constexpr int64_t batches_between_fetches = 16;

/// They are made of every rank's samples, and no plugin has seen them yet.
void check_scores(State& state) {
  try {
    on_every_rank(*state.process_group, raise_device_errors);
  } catch (const Error&) {
    const std::string prefix = fmt::format("metrics/{}/", state.dataloader_label);
    std::erase_if(state.record.entries,
                  [&](const LogEntry& entry) { return entry.key.starts_with(prefix); });
    for (auto& [name, score] : state.eval_scores[state.dataloader_label]) {
      score = std::numeric_limits<double>::quiet_NaN();
    }
    throw;
  }
}

}  // namespace

void DeviceErrorWatch::on(Event event, State& state) {
  if (event == Event::eval_start || event == Event::predict_start) of_training_.raise();
  if (event == Event::eval_end) check_scores(state);
  if (event == Event::predict_after_forward) raise_device_errors();
  // Plugins export the model after this.
  if (event == Event::fit_end) on_every_rank(*state.process_group, raise_device_errors);
}

void DeviceErrorWatch::between_steps(State& state, const Boundary& boundary) {
  if (boundary.last) return of_training_.raise();
  of_training_.poll();
  // Most data that does not fit its model shows that in the first batch.
  if (state.timestamp.batch % batches_between_fetches == 1) of_training_.fetch();
}

}  // namespace composer::detail
