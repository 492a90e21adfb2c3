#include <composer/run/detail/tuning/stand_in.h>

#include <composer/algorithms/ema.h>
#include <composer/algorithms/progressive_resizing.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/swa.h>
#include <composer/datasets/file_mixins.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/run/detail/steps_only.h>

namespace composer::detail {
namespace {

constexpr Time at_once{0, TimeUnit::batch};
constexpr Time never{1e9, TimeUnit::batch};

bool counts_epochs(const std::optional<Time>& time) {
  return time && time->unit == TimeUnit::epoch;
}

/// An average makes its copy of the weights at the end of its first interval's first batch or
/// epoch.
void bring_forward(Choice<Algorithm>& algorithm) {
  if (auto* swa = algorithm.find<SWAHparams>()) {
    swa->swa_start = at_once;
    swa->swa_end = never;
    if (counts_epochs(swa->update_interval)) swa->update_interval = never;
  } else if (auto* ema = algorithm.find<EMAHparams>()) {
    if (counts_epochs(ema->half_life) || counts_epochs(ema->update_interval)) {
      *ema = {.update_interval = never};
    }
    ema->ema_start = at_once;
  } else if (auto* resizing = algorithm.find<ProgressiveResizingHparams>()) {
    resizing->initial_scale = 1;
  } else if (auto* sam = algorithm.find<SAMHparams>()) {
    sam->interval = 1;
  }
}

bool is_synthetic(const Choice<Dataset>& data) {
  const auto* mixin = data.find<SyntheticHparams>();
  return mixin != nullptr && mixin->use_synthetic;
}

void prefer_synthetic_data(RunHparams& run) {
  auto* mixin = run.train_dataset.find<SyntheticHparams>();
  if (mixin == nullptr || mixin->use_synthetic) return;
  mixin->use_synthetic = true;
  try {
    validated(run);
  } catch (const ConfigError&) {
    // Some of a dataset's settings have no synthetic form.
    mixin->use_synthetic = false;
  }
}

void forbid_download(Choice<Dataset>& data) {
  if (auto* files = data.find<DataFiles>()) files->download = false;
}

}  // namespace

RunHparams trial_run(RunHparams run) {
  if (!run.tuning.real_data) prefer_synthetic_data(run);
  for (Choice<Algorithm>& algorithm : run.algorithms) bring_forward(algorithm);
  reduce_to_steps(run, run.tuning.profile_end_step);
  run.trainer.seed = run.trainer.seed.value_or(0);
  run.tuning.enable = false;
  return run;
}

std::optional<RunHparams> data_probe_run(const RunHparams& run) {
  RunHparams probe = trial_run(run);
  const bool stands_in = is_synthetic(probe.train_dataset) != is_synthetic(run.train_dataset);
  if (!stands_in && !run.val_dataset && run.evaluators.empty()) return std::nullopt;
  probe.train_dataset = run.train_dataset;
  probe.val_dataset = run.val_dataset;
  probe.evaluators = run.evaluators;
  if (!run.tuning.real_data) {
    forbid_download(probe.train_dataset);
    forbid_download(probe.val_dataset);
    for (EvaluatorEntry& entry : probe.evaluators) forbid_download(entry.eval_dataset);
  }
  return probe;
}

}  // namespace composer::detail
