// The arithmetic of one optimizer step, with everything that is the same for all elements worked
// out. Below, w is a weight and g its gradient; moments are listed in the order they are passed.
#pragma once

#include <variant>

namespace composer::kernels {

/// Every rule begins with g <- g + l2 w and w <- shrink w.
struct WeightDecay {
  double l2 = 0;
  double shrink = 1;
};

/// With momentum, a moment b <- momentum b + gradient_share g; then g <- b, or g + momentum b for
/// Nesterov's form. Last, w <- w - lr g.
struct SgdRule {
  WeightDecay decay;
  double lr = 0;
  double momentum = 0;
  double gradient_share = 1;
  bool nesterov = false;
};

/// Moments m and v average g and its square. With amsgrad, a third keeps the largest v and stands
/// in for it in w <- w - step_size m / (root_scale sqrt(v) + eps).
struct AdamRule {
  WeightDecay decay;
  double step_size = 0;
  double beta1 = 0;
  double beta2 = 0;
  double root_scale = 1;
  double eps = 0;
  bool amsgrad = false;
};

/// A moment v averages the square of g. If centered, a moment m averages g, and v - m^2 stands in
/// for v in g <- g / (sqrt(v) + eps). With momentum, a moment b <- momentum b + g; then g <- b.
/// Last, w <- w - lr g.
struct RmsPropRule {
  WeightDecay decay;
  double lr = 0;
  double alpha = 0;
  double eps = 0;
  double momentum = 0;
  bool centered = false;
};

using UpdateRule = std::variant<SgdRule, AdamRule, RmsPropRule>;

}  // namespace composer::kernels
