#include <composer/cuda/float_types.h>
#include <composer/cuda/loss_kernels.h>

namespace composer::cuda {
namespace {

using detail::LogitRows;
using detail::LogitSummary;
using detail::warp_threads;

/// Every lane must call it, and the first gets the result.
__device__ LogitSummary merge_warp(LogitSummary own) {
  constexpr unsigned all_lanes = ~0U;
  for (int offset = warp_threads / 2; offset > 0; offset /= 2) {
    own = own.merged({__shfl_down_sync(all_lanes, own.top, offset),
                      __shfl_down_sync(all_lanes, own.place, offset),
                      __shfl_down_sync(all_lanes, own.odds, offset),
                      __shfl_down_sync(all_lanes, own.sum, offset)});
  }
  return own;
}

struct Block {
  __device__ int size() const { return static_cast<int>(blockDim.x); }

  template <class Work>
  __device__ void each(const Work& work) const {
    work(static_cast<int>(threadIdx.x));
  }

  template <class Work>
  __device__ LogitSummary merge(const Work& work) const {
    __shared__ LogitSummary of_warps[detail::most_row_threads / warp_threads];
    __shared__ LogitSummary of_block;
    const auto thread = static_cast<int>(threadIdx.x);
    const LogitSummary of_warp = merge_warp(work(thread));
    if (thread % warp_threads == 0) of_warps[thread / warp_threads] = of_warp;
    __syncthreads();
    if (thread < warp_threads) {
      const bool has_warp = thread < size() / warp_threads;
      const LogitSummary all = merge_warp(has_warp ? of_warps[thread] : LogitSummary::of_nothing());
      if (thread == 0) of_block = all;
    }
    __syncthreads();
    return of_block;
  }
};

template <class Logit>
__global__ void __launch_bounds__(detail::most_row_threads) score_rows(const LogitRows rows) {
  detail::score_row<Logit>(Block(), rows, static_cast<int>(blockIdx.x));
}

}  // namespace

void launch_score_rows(const LogitRows& rows, cudaStream_t stream) {
  with_type(rows.type, [&]<class Logit>(Logit) {
    score_rows<Logit><<<rows.rows, detail::threads_for<Logit>(rows.columns), 0, stream>>>(rows);
  });
}

}  // namespace composer::cuda
