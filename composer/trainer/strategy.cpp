#include <composer/trainer/strategy.h>

#include <composer/trainer/detail/input_mapping.h>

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

void MeshHparams::describe(Schema& s) {
  constexpr int longest_axis = 1 << 15;
  s.field("data", data, "The ranks that may share out a batch. Unset: as many as `model` leaves")
      .at_least(1)
      .at_most(longest_axis);
  s.field("model", model, "The ranks that share out each attention and feed-forward layer")
      .at_least(1)
      .at_most(longest_axis);
}

void ParallelismHparams::describe(Schema& s) {
  s.field("mesh", mesh, "The ranks as a grid, with the axes data and model");
  s.field("inputs_split_mapping", inputs_split_mapping,
          "For fields of each rank (map_1d, map_2d, ...), the axis that splits each dimension, or "
          "none. Unset: every rank gets the whole batch");
  s.check("inputs_split_mapping", [this] { detail::InputMapping::of(*this); });
}

}  // namespace composer
