#pragma once

#include <array>
#include <cstdint>

#include <composer/kernels/optimizer_rules.h>

namespace composer::kernels::detail {

/// The memory of one parameter. Equal positions hold the same element.
struct UpdateArrays {
  float* value = nullptr;
  const float* gradient = nullptr;
  std::array<float*, 3> moments{};
  int64_t size = 0;
};

/// Updates the elements in [begin, end), with the best instruction set of this CPU.
void update_elements(const UpdateRule& rule, const UpdateArrays& arrays, int64_t begin,
                     int64_t end);

}  // namespace composer::kernels::detail
