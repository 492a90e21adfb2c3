#include <composer/run/detail/deepspeed_config.h>

namespace composer::detail {

void DeepSpeedConfig::ZeroOptimization::describe(Schema& s) {
  s.field("stage", stage, "The same as sharding.stage").at_least(0).at_most(3);
  const auto tunes_deepspeed = [&](std::string_view key, auto& member) {
    s.field(key, member, "Tunes DeepSpeed's communication").no_effect("DeepSpeed is not used");
  };
  tunes_deepspeed("overlap_comm", overlap_comm);
  tunes_deepspeed("contiguous_gradients", contiguous_gradients);
  tunes_deepspeed("reduce_scatter", reduce_scatter);
  tunes_deepspeed("allgather_partitions", allgather_partitions);
  tunes_deepspeed("reduce_bucket_size", reduce_bucket_size);
  tunes_deepspeed("allgather_bucket_size", allgather_bucket_size);
  for (const auto* key : {"offload_optimizer", "offload_param"}) {
    s.unsupported(key, "nothing is offloaded; remove the key, and use more ranks or recompute");
  }
}

void DeepSpeedConfig::describe(Schema& s) {
  s.field("zero_optimization", zero_optimization, "What is sharded");
  for (const auto* key : {"fp16", "bf16"}) s.unsupported(key, "use the top-level precision");
  s.unsupported("gradient_clipping", "use grad_clip_norm");
  s.unsupported("train_batch_size", "use the top-level train_batch_size");
  s.unsupported("train_micro_batch_size_per_gpu", "use device_train_microbatch_size");
  s.unsupported("gradient_accumulation_steps", "use grad_accum");
  s.unsupported("activation_checkpointing", "use recompute");
}

}  // namespace composer::detail
