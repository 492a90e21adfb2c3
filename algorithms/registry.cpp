#include <composer/algorithms/registry.h>

#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/no_op_model.h>

namespace composer {

void register_algorithms(Registry& registry) {
  registry.add<ChannelsLast>();
  registry.add<GradientClipping>();
  registry.add<LabelSmoothing>();
  registry.add<NoOpModel>();

  for (const char* name : {"alibi",
                           "augmix",
                           "blurpool",
                           "colout",
                           "cutmix",
                           "cutout",
                           "ema",
                           "factorize",
                           "fused_layernorm",
                           "gated_linear_units",
                           "ghost_batchnorm",
                           "layer_freezing",
                           "mixup",
                           "progressive_resizing",
                           "randaugment",
                           "sam",
                           "selective_backprop",
                           "seq_length_warmup",
                           "squeeze_excite",
                           "stochastic_depth",
                           "swa"}) {
    registry.add_unsupported(Algorithm::kind, name, "this version lacks it; remove it");
  }
}

}  // namespace composer
