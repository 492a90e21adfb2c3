#include <composer/algorithms/registry.h>

#include <composer/algorithms/augmix.h>
#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/colout.h>
#include <composer/algorithms/cutmix.h>
#include <composer/algorithms/cutout.h>
#include <composer/algorithms/ema.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/mixup.h>
#include <composer/algorithms/no_op_model.h>
#include <composer/algorithms/progressive_resizing.h>
#include <composer/algorithms/randaugment.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/selective_backprop.h>
#include <composer/algorithms/swa.h>

namespace composer {

void register_algorithms(Registry& registry) {
  registry.add<AugMix>();
  registry.add<ChannelsLast>();
  registry.add<ColOut>();
  registry.add<CutMix>();
  registry.add<CutOut>();
  registry.add<EMA>();
  registry.add<GradientClipping>();
  registry.add<LabelSmoothing>();
  registry.add<LayerFreezing>();
  registry.add<MixUp>();
  registry.add<NoOpModel>();
  registry.add<ProgressiveResizing>();
  registry.add<RandAugment>();
  registry.add<SAM>();
  registry.add<SWA>();
  registry.add<SelectiveBackprop>();

  for (const char* name : {
           "alibi",
           "blurpool",
           "factorize",
           "fused_layernorm",
           "gated_linear_units",
           "ghost_batchnorm",
           "seq_length_warmup",
           "squeeze_excite",
           "stochastic_depth",
       }) {
    registry.add_unsupported(Algorithm::kind, name, "this version lacks it; remove it");
  }
}

}  // namespace composer
