#include <composer/algorithms/registry.h>

#include <composer/algorithms/alibi.h>
#include <composer/algorithms/augmix.h>
#include <composer/algorithms/blurpool.h>
#include <composer/algorithms/channels_last.h>
#include <composer/algorithms/colout.h>
#include <composer/algorithms/cutmix.h>
#include <composer/algorithms/cutout.h>
#include <composer/algorithms/ema.h>
#include <composer/algorithms/factorize.h>
#include <composer/algorithms/fused_layernorm.h>
#include <composer/algorithms/gated_linear_units.h>
#include <composer/algorithms/ghost_batchnorm.h>
#include <composer/algorithms/gradient_clipping.h>
#include <composer/algorithms/gyro_dropout.h>
#include <composer/algorithms/label_smoothing.h>
#include <composer/algorithms/layer_freezing.h>
#include <composer/algorithms/low_precision_groupnorm.h>
#include <composer/algorithms/low_precision_layernorm.h>
#include <composer/algorithms/mixup.h>
#include <composer/algorithms/no_op_model.h>
#include <composer/algorithms/progressive_resizing.h>
#include <composer/algorithms/randaugment.h>
#include <composer/algorithms/sam.h>
#include <composer/algorithms/selective_backprop.h>
#include <composer/algorithms/seq_length_warmup.h>
#include <composer/algorithms/squeeze_excite.h>
#include <composer/algorithms/stochastic_depth.h>
#include <composer/algorithms/swa.h>
#include <composer/algorithms/weight_standardization.h>

namespace composer {

void register_algorithms(Registry& registry) {
  registry.add<Alibi>();
  registry.add<AugMix>();
  registry.add<BlurPool>();
  registry.add<ChannelsLast>();
  registry.add<ColOut>();
  registry.add<CutMix>();
  registry.add<CutOut>();
  registry.add<EMA>();
  registry.add<Factorize>();
  registry.add<FusedLayerNorm>();
  registry.add<GatedLinearUnits>();
  registry.add<GhostBatchNorm>();
  registry.add<GradientClipping>();
  registry.add<GyroDropout>();
  registry.add<LabelSmoothing>();
  registry.add<LayerFreezing>();
  registry.add<LowPrecisionGroupNorm>();
  registry.add<LowPrecisionLayerNorm>();
  registry.add<MixUp>();
  registry.add<NoOpModel>();
  registry.add<ProgressiveResizing>();
  registry.add<RandAugment>();
  registry.add<SAM>();
  registry.add<SWA>();
  registry.add<SelectiveBackprop>();
  registry.add<SeqLengthWarmup>();
  registry.add<SqueezeExcite>();
  registry.add<StochasticDepth>();
  registry.add<WeightStandardization>();
}

}  // namespace composer
