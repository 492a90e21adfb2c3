#include <composer/algorithms/registry.h>

#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/ema.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/no_op_model.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/swa.h>

namespace composer {

void register_algorithms(Registry& registry) {
  registry.add<ChannelsLast>();
  registry.add<EMA>();
  registry.add<GradientClipping>();
  registry.add<LabelSmoothing>();
  registry.add<LayerFreezing>();
  registry.add<NoOpModel>();
  registry.add<SAM>();
  registry.add<SWA>();

  for (const char* name : {
           "alibi",
           "augmix",
           "blurpool",
           "colout",
           "cutmix",
           "cutout",

           "factorize",
           "fused_layernorm",
           "gated_linear_units",
           "ghost_batchnorm",

           "mixup",
           "progressive_resizing",
           "randaugment",

           "selective_backprop",
           "seq_length_warmup",
           "squeeze_excite",
           "stochastic_depth",
       }) {
    registry.add_unsupported(Algorithm::kind, name, "this version lacks it; remove it");
  }
}

}  // namespace composer
