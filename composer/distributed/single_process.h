// A run of one process, which has nothing to exchange.
#pragma once

#include <composer/core/process_group.h>

namespace composer {

class SingleProcess final : public ProcessGroup {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(const at::Tensor& /*tensor*/) override {}
};

class LocalGradients final : public GradientSync {
 public:
  void prepare() override {}
  void finish() override {}
};

}  // namespace composer
