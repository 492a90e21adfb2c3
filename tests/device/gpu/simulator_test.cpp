// The other tests rely on the simulator to notice these faults.
#include <composer/kernels/detail/gpu_runtime.h>
#include <composer/kernels/detail/streams.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>

namespace composer::test::simulator_test {

using doctest::Contains;

TEST_CASE("a replay reads its inputs anew, draws anew, and runs no host code") {
  const at::Tensor input = at::ones(3, test_device());
  at::Tensor output;
  at::Tensor draws;
  int calls = 0;
  std::unique_ptr<detail::Graph> graph;
  detail::detour(detail::new_stream(test_device()), [&] {
    graph = detail::gpu_runtime().capture([&] {
      output = input.add_(1) * ++calls;
      draws = at::rand_like(input);
    });
  });
  CHECK(input.cpu().equal(at::ones(3)));
  graph->replay();
  const at::Tensor first_draws = draws.cpu();
  graph->replay();
  CHECK(output.cpu().equal(at::full(3, 3.0F)));
  CHECK(!draws.cpu().equal(first_draws));
}

TEST_CASE("mixed devices, races and early frees are errors" *
          doctest::skip(!simulator::is_installed())) {
  at::Tensor shared = at::ones(3, test_device());
  CHECK_THROWS_WITH(shared.dot(at::ones(3)), Contains("device"));

  const c10::Stream own = detail::current_stream(test_device());
  const c10::Stream other = detail::new_stream(test_device());
  const auto read_elsewhere = [&] {
    const c10::StreamGuard guard(other);
    shared.sum();
  };
  CHECK_THROWS_WITH(read_elsewhere(), Contains("two streams race"));
  detail::wait_for(other, own);
  read_elsewhere();
  shared.reset();
  CHECK_THROWS_WITH(at::ones(3, test_device()), Contains("record_stream"));
}

}  // namespace composer::test::simulator_test
