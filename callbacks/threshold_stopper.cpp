#include <composer/callbacks/threshold_stopper.h>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <composer/core/state.h>

namespace composer {

void ThresholdStopper::on(Event event, State& state) {
  follow(event, state);
  if (event == Event::fit_start && hparams().stop_on_batch &&
      state.eval_scores.contains(metric().dataloader_label)) {
    state.notice(
        "threshold_stopper.stop_on_batch has no effect on an evaluator's metric, which is read "
        "after each evaluation; set eval_interval");
  }
}

std::optional<std::string> ThresholdStopper::verdict() const {
  const double threshold = *hparams().threshold;
  if (!latest_ || !detail::is_better(metric().comparison(), *latest_, threshold)) {
    return std::nullopt;
  }
  return fmt::format("{} is {:.6g}, which is past the threshold of {}", metric().key(), *latest_,
                     threshold);
}

NamedTensors ThresholdStopper::save_state() const {
  if (!latest_) return {};
  return {{metric().key(), at::scalar_tensor(*latest_, at::kDouble)}};
}

void ThresholdStopper::restore_state(const NamedTensors& saved) {
  // The saving run may have followed another metric.
  const auto found = saved.find(metric().key());
  latest_ = found == saved.end() ? std::nullopt : std::optional(found->second.item<double>());
}

}  // namespace composer
