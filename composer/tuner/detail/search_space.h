#pragma once

#include <vector>

#include <composer/tuner/tuner.h>

namespace composer::detail {

/// The strategies that a search may choose from.
class SearchSpace {
 public:
  explicit SearchSpace(const Strategy& given);

  bool varies(Dimension dimension) const;
  /// Whether it varies because a key names it, and not by default.
  bool was_asked_for(Dimension dimension) const { return !is_default_ && varies(dimension); }
  /// Whether each rank has the model to itself, so that all stages run alike.
  bool never_shards() const { return base_.degree() == 1 && !varies(Dimension::ranks); }
  /// Whether just one pass is tuned, which has a search of its own.
  bool is_one_pass() const { return is_one_pass_; }
  /// Lowest first. Only that one, if they all run alike.
  std::vector<int> stages() const;

  Trial sharding_trial(int number) const;
  /// The first `kept` segments keep their activations.
  Trial recompute_trial(int kept, int segments) const;

  /// Fixes what the model cannot vary, and returns notices of that.
  std::vector<std::string> narrow_to(const Calibration& calibration);
  /// Throws ConfigError if no rank count suits `sharding.degree`.
  CalibrationPlan calibration_plan(const Testbed& testbed) const;
  /// All of them with their predictions, fastest first.
  std::vector<Trial> candidates(const Testbed& testbed, const Calibration& calibration) const;

 private:
  /// One strategy for each choice of ranks and threads.
  std::vector<Strategy> layouts(const Testbed& testbed) const;
  std::vector<Strategy> stage_choices(const Strategy& strategy) const;
  std::vector<Strategy> recompute_choices(const Strategy& strategy, int segments) const;
  std::vector<Strategy> microbatch_choices(const Strategy& strategy, int64_t batch_size,
                                           int64_t least) const;

  /// The given strategy, with nothing left in it that asks for tuning.
  Strategy base_;
  std::vector<int> tuning_range_;
  std::vector<Dimension> dimensions_;
  bool is_one_pass_ = false;
  /// Whether the dimensions are the default ones, which nobody has asked for by name.
  bool is_default_ = false;
};

}  // namespace composer::detail
