#include <composer/datasets/synthetic_mixin.h>

#include <composer/datasets/synthetic_pool.h>
#include <composer/hparams/schema.h>

namespace composer {

void SyntheticHparams::describe(Schema& s) {
  s.field("use_synthetic", use_synthetic,
          "Serve random samples of the same shape and number. Files are read only for an unknown "
          "shape");
  s.field("synthetic_num_unique_samples", synthetic_num_unique_samples,
          "How many different random samples to hold in memory")
      .at_least(1)
      .ignored_unless(use_synthetic);
  s.field("synthetic_device", synthetic_device, "Where to hold the random samples")
      .ignored_unless(use_synthetic);
  s.field("synthetic_memory_format", synthetic_memory_format,
          "The layout of the random samples, and of their batches")
      .ignored_unless(use_synthetic);
}

void SyntheticHparams::check_format(Schema& s, const SyntheticSamples& samples) const {
  s.check("synthetic_memory_format", [&] {
    if (use_synthetic) detail::check_synthetic_format(samples, synthetic_memory_format);
  });
}

std::shared_ptr<Dataset> synthetic_twin(const SyntheticHparams& hparams,
                                        const SyntheticSamples& samples, Sampling sampling,
                                        const DatasetContext& context) {
  const PoolOptions options{.unique_samples = hparams.synthetic_num_unique_samples,
                            .device = hparams.synthetic_device,
                            .format = hparams.synthetic_memory_format};
  return std::make_shared<SyntheticPool>(samples, options, sampling, context);
}

}  // namespace composer
