#include <composer/algorithms/detail/draws.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

double draw_log_uniform(RandomStream& random) { return std::log(1 - random.uniform()); }

double draw_normal(RandomStream& random) {
  const double radius = std::sqrt(-2 * draw_log_uniform(random));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

// Marsaglia and Tsang (2000) for alpha + 1, times U^(1/alpha). As a logarithm, since the draw
// itself underflows for a small alpha.
double draw_log_gamma(double alpha, RandomStream& random) {
  const double d = alpha + (2.0 / 3);
  while (true) {
    const double x = draw_normal(random);
    const double v = std::pow(1 + (x / std::sqrt(9 * d)), 3);
    if (v > 0 && draw_log_uniform(random) < (x * x / 2) + (d * (1 - v + std::log(v)))) {
      return std::log(d * v) + (draw_log_uniform(random) / alpha);
    }
  }
}

}  // namespace

std::vector<double> draw_dirichlet(double alpha, int64_t count, RandomStream& random) {
  if (!std::isnormal(alpha) || alpha < 0) {
    throw ConfigError("alpha is {}; it must be a finite number above 0", alpha);
  }
  std::vector<double> shares(count);
  for (double& share : shares) share = draw_log_gamma(alpha, random);
  const double largest = std::ranges::max(shares);
  for (double& share : shares) share = std::exp(share - largest);
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= sum;
  return shares;
}

double draw_beta(double alpha, RandomStream& random) {
  return alpha == 0 ? 0 : draw_dirichlet(alpha, 2, random).front();
}

std::vector<int64_t> draw_order(int64_t size, RandomStream& random) {
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 1; i < size; ++i) std::swap(order[i], order[random.below(i + 1)]);
  return order;
}

Stretch draw_stretch(int64_t side, int64_t length, bool uniform_sampling, RandomStream& random) {
  const int64_t half = length / 2;
  const int64_t centre =
      uniform_sampling ? random.below(side + length) - (length - half) : random.below(side);
  const int64_t begin = std::clamp<int64_t>(centre - half, 0, side);
  return {begin, std::clamp<int64_t>(centre + half, 0, side) - begin};
}

}  // namespace composer::detail
