#pragma once

#include <composer/datasets/residence.h>
#include <composer/datasets/synthetic.h>
#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/choice.h>

namespace composer::detail {

/// Whether the hparams put the dataset's samples on a GPU, be they real or synthetic.
inline bool lies_on_gpu(const Choice<Dataset>& data) {
  if (const auto* own = data.find<SyntheticDatasetHparams>()) return own->device != PoolDevice::cpu;
  const auto* twin = data.find<SyntheticHparams>();
  if (twin != nullptr && twin->use_synthetic) return twin->synthetic_device != PoolDevice::cpu;
  const auto* residence = data.find<Residence>();
  return residence != nullptr && residence->keep_on_gpu;
}

}  // namespace composer::detail
