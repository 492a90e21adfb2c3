#include <composer/cli/report/curve.h>

#include <algorithm>
#include <cmath>

namespace composer::report {

void Bin::append(const Bin& next) {
  last = next.last;
  nulls += next.nulls;
  if (next.finite == 0) return;
  finite += next.finite;
  // A sum could overflow.
  mean = std::lerp(mean, next.mean, static_cast<double>(next.finite) / finite);
  low = std::min(low, next.low);
  high = std::max(high, next.high);
}

void Curve::add(const Point& point) {
  last_ = point;
  Bin bin{.first = point.position, .last = point.position};
  if (std::isfinite(point.value)) {
    bin.finite = 1;
    bin.mean = bin.low = bin.high = point.value;
    if (!lowest_ || point.value < lowest_->value) lowest_ = point;
    if (!highest_ || point.value > highest_->value) highest_ = point;
  } else {
    bin.nulls = 1;
  }

  if (!bins_.empty() && bins_.back().finite + bins_.back().nulls < points_per_bin_) {
    bins_.back().append(bin);
  } else {
    bins_.push_back(bin);
    thin_to(most_bins);
  }
}

void Curve::thin_to(size_t count) {
  while (bins_.size() > count) {
    for (size_t i = 1; i < bins_.size(); ++i) {
      if (i % 2 == 0) {
        bins_[i / 2] = bins_[i];
      } else {
        bins_[i / 2].append(bins_[i]);
      }
    }
    bins_.resize((bins_.size() + 1) / 2);
    points_per_bin_ *= 2;
  }
}

}  // namespace composer::report
