#include <cstdint>

#include <composer/cuda/table_launch.h>

namespace composer::cuda {
namespace {

using detail::warp_lanes;
using detail::warps_per_block;

/// A block is one warp wide, and a kernel branches only by warp outside these calls. So all lanes
/// reach each of them together.
struct Warp {
  int64_t index;
  int64_t count;

  template <class Work>
  __device__ void each(const Work& work) const {
    __syncwarp();
    work(static_cast<int>(threadIdx.x));
  }

  template <class Term>
  __device__ float sum(const Term& term) const {
    constexpr unsigned all_lanes = 0xFFFFFFFF;
    float total = term(static_cast<int>(threadIdx.x));
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
      total += __shfl_xor_sync(all_lanes, total, distance);
    }
    return total;
  }
};

template <class Kernel>
__global__ void __launch_bounds__(warp_lanes* warps_per_block) run(const Kernel kernel) {
  kernel.run(Warp{(int64_t{blockIdx.x} * warps_per_block) + threadIdx.y,
                  int64_t{gridDim.x} * warps_per_block});
}

template <class Kernel>
void launch_warps(const Kernel& kernel, cudaStream_t stream) {
  run<<<kernel.blocks(), dim3(warp_lanes, warps_per_block), 0, stream>>>(kernel);
}

}  // namespace

void launch(const detail::PoolKernel& kernel, cudaStream_t stream) { launch_warps(kernel, stream); }

void launch(const detail::UpdateKernel& kernel, cudaStream_t stream) {
  launch_warps(kernel, stream);
}

}  // namespace composer::cuda
