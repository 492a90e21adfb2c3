// What the CUDA kernels share. This is plain C++, so the tests also run them on a CPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define COMPOSER_IN_KERNEL __device__ __forceinline__
#else
#define COMPOSER_IN_KERNEL inline
#endif

namespace composer::detail {

enum class FloatType : uint8_t { fp32, bf16, fp16 };

/// A thread moves this much at once.
constexpr int pack_bytes = 16;
constexpr int warp_threads = 32;

template <class Value>
struct alignas(pack_bytes) Pack {
  static constexpr int size = pack_bytes / sizeof(Value);
  Value values[size];  // NOLINT(*-avoid-c-arrays): std::array is for the host.
};

}  // namespace composer::detail
