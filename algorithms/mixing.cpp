#include <composer/algorithms/mixing.h>

#include <ATen/ATen.h>

#include <composer/algorithms/detail/batch_fields.h>
#include <composer/base/error.h>

namespace composer {

at::Tensor mix_values(const at::Tensor& values, const Pairing& pairing) {
  if (!values.is_floating_point()) {
    throw ConfigError("values of type {} cannot be mixed; convert them to floating point",
                      c10::toString(values.scalar_type()));
  }
  return detail::select_samples(values, pairing.partners).lerp_(values, 1 - pairing.share);
}

ClassTargets mix_labels(const ClassTargets& targets, const Pairing& pairing) {
  ClassTargets result{.labels = targets.labels, .smoothing = targets.smoothing};
  const auto add_partners = [&](const at::Tensor& labels, double share) {
    result.mixed.push_back(
        {detail::select_samples(labels, pairing.partners), share * pairing.share});
  };
  double own_share = 1;
  for (const auto& [labels, share] : targets.mixed) {
    result.mixed.push_back({labels, share * (1 - pairing.share)});
    add_partners(labels, share);
    own_share -= share;
  }
  add_partners(targets.labels, own_share);
  return result;
}

}  // namespace composer
