// Counts the floating-point operations of matrix products, convolutions, attention and recurrent
// layers as textbooks do: two for each multiply-add, whichever algorithm really runs.
#pragma once

#include <ATen/record_function.h>

namespace composer::detail {

struct Flops {
  double forward = 0;
  /// For the gradients that autograd will need.
  double backward = 0;
};

/// Zero for any other operator. Call it while the operator starts, when its inputs are known.
Flops flops_of(const at::RecordFunction& call);

/// Adds up the forward pass that its thread runs while it lives, and the backward pass to come.
class FlopCounter {
 public:
  FlopCounter();
  ~FlopCounter();
  FlopCounter(const FlopCounter&) = delete;
  FlopCounter& operator=(const FlopCounter&) = delete;

  double total() const;

 private:
  double earlier_;
  at::CallbackHandle handle_;
};

}  // namespace composer::detail
