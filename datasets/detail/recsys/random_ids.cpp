#include <composer/datasets/detail/recsys/random_ids.h>

#include <algorithm>
#include <cmath>

namespace composer::detail {
namespace {

/// For a feature that has no table.
constexpr int64_t usual_id_count = 1000;

SyntheticFeature settings_of(const std::string& name, const SyntheticRecsysHparams& hparams) {
  const auto own = std::ranges::find(hparams.synthetic_features, name, &SyntheticFeature::name);
  SyntheticFeature settings = own == hparams.synthetic_features.end() ? SyntheticFeature() : *own;
  settings.ids = settings.ids.value_or(hparams.synthetic_ids);
  settings.zipf_exponent = settings.zipf_exponent.value_or(hparams.synthetic_zipf_exponent);
  if (settings.bag_length.empty()) settings.bag_length = hparams.synthetic_bag_length;
  return settings;
}

at::Tensor vocabulary_of(const IdFeature& feature) {
  const at::Tensor& ids = feature.known_ids;
  return ids.defined() && ids.numel() > 0 ? ids.cpu().contiguous() : at::Tensor();
}

int64_t count_of(const IdFeature& feature, const at::Tensor& known, std::optional<int64_t> wanted) {
  if (known.defined()) return std::min(wanted.value_or(known.numel()), known.numel());
  return wanted.value_or(feature.rows.value_or(usual_id_count));
}

/// k in [1, count], with a chance in proportion to k^-exponent, by rejection-inversion (Hörmann and
/// Derflinger, 1996). It needs no table, and takes any positive exponent.
int64_t zipf_rank(int64_t count, double exponent, RandomStream& random) {
  const double q = 1 - exponent;
  const auto integral = [&](double x) {
    return q == 0 ? std::log(x) : std::expm1(q * std::log(x)) / q;
  };
  const auto inverse = [&](double y) {
    return std::exp(q == 0 ? y : std::log1p(std::max(q * y, -1.0)) / q);
  };
  const auto last = static_cast<double>(count);
  const double low = integral(1.5) - 1;
  const double high = integral(last + 0.5);
  while (true) {
    const double area = low + (random.uniform() * (high - low));
    const double rank = std::clamp(std::round(inverse(area)), 1.0, last);
    if (area >= integral(rank + 0.5) - std::pow(rank, -exponent)) return std::llround(rank);
  }
}

}  // namespace

RandomIds::RandomIds(const IdFeature& feature, const SyntheticRecsysHparams& hparams)
    : RandomIds(feature, settings_of(feature.name, hparams)) {}

RandomIds::RandomIds(const IdFeature& feature, const SyntheticFeature& settings)
    : known_ids_(vocabulary_of(feature)),
      count_(count_of(feature, known_ids_, settings.num_ids)),
      distribution_(*settings.ids),
      exponent_(*settings.zipf_exponent),
      by_rank_(count_, RandomKey().with("common ids").with(feature.name)),
      shortest_(settings.bag_length.front()),
      longest_(settings.bag_length.back()) {}

int64_t RandomIds::id(RandomStream& random) const {
  const int64_t row = distribution_ == IdDistribution::uniform
                          ? random.below(count_)
                          : by_rank_[zipf_rank(count_, exponent_, random) - 1];
  return known_ids_.defined() ? known_ids_.const_data_ptr<int64_t>()[row] : row;
}

int64_t RandomIds::bag_length(RandomStream& random) const {
  return shortest_ + random.below(longest_ - shortest_ + 1);
}

}  // namespace composer::detail
