#include <composer/tuner/hparams.h>

namespace composer {

void TuningHparams::describe(Schema& s) {
  s.field("enable", enable, "Make `composer train` tune first. `composer tune` always does");
  s.field("mode", mode, "PROFILE times trials; COSTMODEL only predicts, from a short calibration");
  s.field("profile_start_step", profile_start_step, "A trial's first steps, which are not timed")
      .at_least(0);
  s.field("profile_end_step", profile_end_step, "All steps of a trial").at_least(1);
  s.field("max_num_trial", max_num_trial, "The most trials to run").at_least(1);
  s.field("early_stop", early_stop,
          "Stop after this many trials in a row that are no faster. Unset or 0: never")
      .at_least(0);
  s.field("debug", debug, "Keep each trial's folder, with its settings, result and logs");
  s.field("project_dir", project_dir, "The folder for best.yaml and the record of the search");
  s.field("run_after_tuning", run_after_tuning,
          "With enable, `composer train` goes on to train with the winner");
  s.field("dimensions", dimensions,
          "What to search, beside the passes with enable_tuning. With neither: all that the run "
          "leaves unset");
  s.field("prune", prune, "A joint search skips what is predicted to be too large or too slow");
  s.field("trial_timeout", trial_timeout, "Seconds after which a trial is ended and has failed")
      .above(0)
      .at_most(1e9);
  s.field("real_data", real_data, "Read the real data even where there is a synthetic form");
  s.check(profile_end_step > profile_start_step, "profile_end_step",
          "leaves no step to time; it must be above profile_start_step");
}

std::filesystem::path TuningHparams::folder() const {
  return project_dir.empty() ? TuningHparams{}.project_dir : project_dir;
}

}  // namespace composer
