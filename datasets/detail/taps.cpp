#include <composer/datasets/detail/taps.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace composer::detail {

Taps::Taps(const CropAxis& axis, int64_t window, int reduction)
    : source{.begin = std::numeric_limits<int64_t>::max()} {
  const double begin = axis.begin / reduction;
  const double step = axis.step() / reduction;
  const double radius = std::max(step, 1.0);
  const Interval cut{static_cast<int64_t>(begin),
                     static_cast<int64_t>(std::ceil(axis.end / reduction))};
  const Interval covered = axis.covered(window);
  const auto centre_of = [&](int64_t output) {
    const auto resized = static_cast<double>(axis.resized_at(covered.begin + output, window));
    return begin + ((resized + 0.5) * step);
  };
  // The pixels whose middles are within the radius.
  const auto reach_of = [&](double centre) {
    const auto edge = [](double position) { return static_cast<int64_t>(std::round(position)); };
    return Interval{std::max(edge(centre - radius), cut.begin),
                    std::min(edge(centre + radius), cut.end)};
  };

  std::vector<Interval> reaches(covered.size());
  for (int64_t output = 0; output < covered.size(); ++output) {
    const Interval reach = reaches[output] = reach_of(centre_of(output));
    source = {std::min(source.begin, reach.begin), std::max(source.end, reach.end)};
    count = std::max(count, reach.size());
  }

  first.resize(covered.size());
  weights.resize(covered.size() * count);
  for (int64_t output = 0; output < covered.size(); ++output) {
    const Interval reach = reaches[output];
    // An output with fewer pixels has weights of zero, which must also fall within the source.
    const int64_t start = std::min(reach.begin, source.end - count);
    first[output] = start - source.begin;
    float* own = &weights[(output * count) + (reach.begin - start)];
    const double to_first = static_cast<double>(reach.begin) + 0.5 - centre_of(output);
    float sum = 0;
    for (int64_t i = 0; i < reach.size(); ++i) {
      // At the edge of the radius, rounding can take a weight below zero.
      const double nearness = radius - std::abs(to_first + static_cast<double>(i));
      sum += own[i] = static_cast<float>(std::max(nearness, 0.0));
    }
    for (int64_t i = 0; i < reach.size(); ++i) own[i] /= sum;
  }
}

}  // namespace composer::detail
