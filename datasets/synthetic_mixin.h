// Any dataset gains `use_synthetic` by holding a SyntheticHparams, passing it to `Schema::mixin`,
// and starting its `build` with:
//
//     if (hparams.synthetic.use_synthetic) {
//       return synthetic_twin(hparams.synthetic, {.size = 5000, .data_shape = {3, 64, 64},
//                             .num_classes = 7}, hparams.sampling, context);
//     }
#pragma once

#include <cstdint>
#include <memory>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/datasets/synthetic_samples.h>

namespace composer {

/// The keys that make a dataset serve random samples in place of its own.
struct COMPOSER_API SyntheticHparams {
  bool use_synthetic = false;
  int64_t synthetic_num_unique_samples = 100;
  PoolDevice synthetic_device = PoolDevice::cpu;
  PoolFormat synthetic_memory_format = PoolFormat::contiguous_format;

  void describe(Schema& s);
  /// For the owner's `describe`: reports a memory format that does not suit its samples.
  void check_format(Schema& s, const SyntheticSamples& samples) const;
};

/// A SyntheticPool of such samples, to stand in for a real dataset.
COMPOSER_API std::shared_ptr<Dataset> synthetic_twin(const SyntheticHparams& hparams,
                                                     const SyntheticSamples& samples,
                                                     Sampling sampling,
                                                     const DatasetContext& context);

}  // namespace composer
