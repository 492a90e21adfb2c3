#include <composer/models/towers.h>

namespace composer {

void TowerBatchNorm::describe(Schema& s) {
  s.field("affine", affine, "Learn a scale and a shift. Otherwise they stay at 1 and 0");
  s.field("momentum", momentum, "Each batch's share in the running statistics").above(0).at_most(1);
}

void TowerDropout::describe(Schema& s) {
  s.field("rate", rate, "Chance that a unit is zeroed in training").at_least(0).below(1);
}

void MlpTower::describe(Schema& s) {
  s.field("layer_sizes", layer_sizes, "Units of each linear layer").required().at_least(1);
  s.field("batch_norm", batch_norm, "Comes before the ReLU of each layer but the last");
  s.field("dropout", dropout, "Follows the ReLU of each layer but the last");
  s.field("final_layer_activation", final_layer_activation, "A ReLU follows the last layer too");
  s.check(layer_sizes.size() != 1 || (!batch_norm && !dropout), "layer_sizes",
          "has no hidden layer for batch_norm or dropout; add one, or remove those");
}

void MaskBlockHparams::describe(Schema& s) {
  s.field("output_size", output_size, "Units of its output, which is normalised")
      .required()
      .at_least(2);
  s.field("aggregation_size", aggregation_size, "Hidden units of the mask").at_least(1);
  s.field("reduction_factor", reduction_factor, "The same, as a multiple of the tower's inputs")
      .above(0)
      .at_most(1000);
  s.field("input_layer_norm", input_layer_norm, "Normalise what is masked");
  s.check(aggregation_size.has_value() != reduction_factor.has_value(), "aggregation_size",
          "give exactly one of aggregation_size and reduction_factor");
}

void MaskTower::describe(Schema& s) {
  s.field("mask_blocks", mask_blocks, "Each draws its mask from the tower's input").required();
  s.field("use_parallel", use_parallel,
          "Each block masks that input, and their outputs are joined. Otherwise each masks the "
          "output of the one before");
  s.field("mlp", mlp, "Follows the blocks");
}

void TowerHparams::describe(Schema& s) {
  s.field("mlp_config", mlp_config, "Linear layers");
  s.field("mask_net_config", mask_net_config, "Mask blocks");
  s.check(!mlp_config || !mask_net_config, "mlp_config",
          "cannot go with mask_net_config; move it there, as mlp");
}

}  // namespace composer
