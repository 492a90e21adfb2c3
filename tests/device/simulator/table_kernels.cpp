// Runs the bodies of the tables' CUDA kernels over their grid, one warp and one lane at a time.
#include <composer/embedding/detail/table_kernels.h>

#include <array>
#include <cstdint>
#include <vector>

#include <c10/core/DeviceGuard.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {
namespace {

using detail::warp_lanes;

struct Warp {
  int64_t index;
  int64_t count;

  template <class Work>
  void each(const Work& work) const {
    for (int lane = 0; lane < warp_lanes; ++lane) work(lane);
  }

  /// In the order of the shuffles.
  template <class Term>
  float sum(const Term& term) const {
    std::array<float, warp_lanes> totals{};
    each([&](int lane) { totals[lane] = term(lane); });
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
      for (int lane = 0; lane < distance; ++lane) totals[lane] += totals[lane + distance];
    }
    return totals.front();
  }
};

std::vector<at::Tensor> defined_on(at::Device device, std::vector<at::Tensor> tensors) {
  std::erase_if(tensors, [](const at::Tensor& tensor) { return !tensor.defined(); });
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(tensor.device() == device, "a table's kernel was given a tensor on ",
                tensor.device(), ", and others on ", device);
  }
  return tensors;
}

template <class Body>
void queue(const Body& body, const detail::TableKernels::Operands& operands) {
  const at::Device device = operands.writes.front().device();
  const c10::DeviceGuard guard(device);
  launch({defined_on(device, operands.reads), defined_on(device, operands.writes), [body] {
            // Backwards, since a GPU promises no order.
            const int64_t count = int64_t{body.blocks()} * detail::warps_per_block;
            for (int64_t index = count - 1; index >= 0; --index) body.run(Warp{index, count});
          }});
}

}  // namespace

void add_table_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::TableKernels kernels{queue<detail::PoolKernel>,
                                                queue<detail::UpdateKernel>};
  runtime.table_kernels = &kernels;
}

}  // namespace composer::test::simulator
