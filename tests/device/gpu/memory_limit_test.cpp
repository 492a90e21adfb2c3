#include <c10/util/ScopeExit.h>

#include <composer/kernels/detail/gpu_memory.h>

#include <tests/device/test_device.h>

namespace composer::test {

TEST_CASE("a GPU has a name") { CHECK(!detail::gpu_name(test_device()).empty()); }

TEST_CASE("a limit bounds what the allocator takes, and the room that is reported") {
  constexpr int64_t mib = 1 << 20;
  const at::Device gpu = test_device();
  const auto bytes = [&](int64_t count) {
    return at::empty(count, at::device(gpu).dtype(at::kByte));
  };
  const int64_t whole = detail::gpu_memory_limit(gpu);
  const auto lift = c10::make_scope_exit([&] { detail::set_gpu_memory_limit(gpu, 2 * whole); });
  detail::release_gpu_memory(gpu);
  detail::set_gpu_memory_limit(gpu, detail::gpu_memory_use(gpu).reserved + (65 * mib));

  const at::Tensor held = bytes(40 * mib);
  CHECK(std::abs(detail::release_gpu_memory(gpu) - (25 * mib)) <= 1);
  CHECK_THROWS_AS(bytes(40 * mib), c10::OutOfMemoryError);
  detail::set_gpu_memory_limit(gpu, 2 * whole);
  CHECK(detail::gpu_memory_limit(gpu) == whole);
  CHECK_NOTHROW(bytes(40 * mib));
}

}  // namespace composer::test
