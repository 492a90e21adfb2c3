#include <composer/trainer/strategy.h>

namespace composer {

void ShardingHparams::describe(Schema& s) {
  s.field("enable", enable, "False keeps the block and shards nothing");
  s.field("stage", stage,
          "0 shards nothing, 1 the optimizer's state, 2 also the gradients, 3 also the parameters")
      .at_least(0)
      .at_most(3);
  s.field("degree", degree,
          "How many ranks share one copy; it must divide their number. Unset: all of them")
      .at_least(1);
  s.field("enable_tuning", enable_tuning, "Let the tuner choose the stage");
  s.field("tuning_range", tuning_range, "The stages that the tuner may choose. Empty: all")
      .at_least(0)
      .at_most(3);
}

void RecomputeHparams::describe(Schema& s) {
  s.field("enable", enable, "False keeps the block and recomputes nothing");
  s.field("checkpoints", checkpoints,
          "Patterns for the layers that are segments, such as 'layer*.*'. Empty: those that the "
          "model marks");
  s.field("no_recompute_segments", no_recompute_segments,
          "The segments, counted from 0, that keep their activations")
      .at_least(0);
  s.field("enable_tuning", enable_tuning, "Let the tuner choose no_recompute_segments");
}

}  // namespace composer
