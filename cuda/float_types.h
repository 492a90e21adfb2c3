// For .cu files.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <composer/kernels/detail/packs.h>

namespace composer::cuda {

/// Calls `action` with a value of CUDA's type for `type`.
template <class Action>
void with_type(detail::FloatType type, const Action& action) {
  switch (type) {
    case detail::FloatType::fp32:
      return action(float());
    case detail::FloatType::bf16:
      return action(__nv_bfloat16());
    case detail::FloatType::fp16:
      return action(__half());
  }
}

}  // namespace composer::cuda
