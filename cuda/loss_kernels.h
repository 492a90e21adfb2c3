#pragma once

#include <cuda_runtime_api.h>

#include <composer/kernels/detail/row_cross_entropy.h>

namespace composer::cuda {

void launch_score_rows(const detail::LogitRows& rows, cudaStream_t stream);

}  // namespace composer::cuda
