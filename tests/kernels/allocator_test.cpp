#include <vector>

#include <ATen/ATen.h>
#include <sys/mman.h>
#include <unistd.h>

#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/kernels/allocator.h>

#include <tests/support/test.h>

namespace composer::test::allocator_test {
namespace {

at::Tensor bytes(int64_t count) { return at::empty({count}, at::kByte); }

}  // namespace

TEST_CASE("freed memory serves the next tensor, unless reuse is off") {
  install_cpu_allocator();
  const void* first = bytes(1 << 20).data_ptr();
  CHECK(cpu_allocator_statistics().reserved > 0);
  CHECK(bytes(1 << 19).data_ptr() == first);

  release_cpu_memory();
  install_cpu_allocator({.reuse = false});
  bytes(1 << 20);
  CHECK(cpu_allocator_statistics().reserved == 0);
}

TEST_CASE("tensors never overlap, and all memory comes back") {
  install_cpu_allocator();
  RandomStream random(RandomKey(5));
  std::vector<at::Tensor> live(40);
  for (int i = 0; i < 1000; ++i) {
    const int64_t slot = random.below(40);
    if (live[slot].defined()) REQUIRE(live[slot].eq(slot).all().item<bool>());
    live[slot] = bytes(1 + random.below(200'000)).fill_(slot);
    REQUIRE(reinterpret_cast<uintptr_t>(live[slot].data_ptr()) % 64 == 0);
  }
  live.clear();
  CHECK(cpu_allocator_statistics().in_use == 0);
  release_cpu_memory();
  CHECK(cpu_allocator_statistics().reserved == 0);
}

TEST_CASE("ever larger shapes do not pile up") {
  install_cpu_allocator();
  for (int64_t megabytes = 2; megabytes <= 400; megabytes += 2) bytes(megabytes << 20);
  CHECK(cpu_allocator_statistics().reserved == 400 << 20);
}

TEST_CASE("a step that repeats reaches no further than the first, however its blocks fall") {
  install_cpu_allocator();
  for (int step = 0; step < 3; ++step) {
    std::vector<at::Tensor> activations(30);
    for (at::Tensor& activation : activations) activation = bytes(50 << 20);
    CHECK(cpu_allocator_statistics().reserved == 1500 << 20);
  }
  release_cpu_memory();
}

TEST_CASE("a large free block between others gives its pages back when they are no use") {
  install_cpu_allocator();
  at::Tensor idle = bytes(200 << 20).fill_(1);
  const auto is_resident = [page = idle.data_ptr<uint8_t>() + (100 << 20)] {
    unsigned char state = 0;
    REQUIRE(::mincore(page - (reinterpret_cast<uintptr_t>(page) % ::getpagesize()), 1, &state) ==
            0);
    return (state & 1) != 0;
  };
  const at::Tensor neighbour = bytes(1 << 20).fill_(7);
  idle.reset();
  CHECK(is_resident());
  const at::Tensor larger = bytes(300 << 20);
  CHECK(!is_resident());
  CHECK(neighbour.eq(7).all().item<bool>());
}

TEST_CASE("the limit is an error that leaves the allocator sound") {
  install_cpu_allocator({.limit = 1'000'000});
  const at::Tensor held = bytes(600'000);
  CHECK_FAILS(OutOfMemoryError, "600 kB does not fit beside the 600 kB in use", bytes(600'000));
  CHECK(bytes(300'000).defined());
  install_cpu_allocator();
}

}  // namespace composer::test::allocator_test
