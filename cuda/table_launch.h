#pragma once

#include <cuda_runtime_api.h>

#include <composer/embedding/detail/warp_rows.h>

namespace composer::cuda {

void launch(const detail::PoolKernel& kernel, cudaStream_t stream);
void launch(const detail::UpdateKernel& kernel, cudaStream_t stream);

}  // namespace composer::cuda
