// Runs the body of the cross-entropy's CUDA kernel, one thread after another.
#include <composer/kernels/detail/loss_kernels.h>

#include <bit>
#include <vector>

#include <ATen/ATen.h>
#include <torch/library.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {
namespace {

using detail::LogitSummary;

struct RowBlock {
  int threads;

  int size() const { return threads; }

  template <class Work>
  void each(const Work& work) const {
    for (int thread = 0; thread < threads; ++thread) work(thread);
  }

  template <class Work>
  LogitSummary merge(const Work& work) const {
    std::vector parts(std::bit_ceil<size_t>(threads), LogitSummary::of_nothing());
    each([&](int thread) { parts[thread] = work(thread); });
    for (size_t half = parts.size() / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) parts[i] = parts[i].merged(parts[i + half]);
    }
    return parts.front();
  }
};

template <class Logit>
void run_blocks(const detail::LogitRows& rows) {
  TORCH_CHECK(rows.rows > 0, "a launch needs a block");
  TORCH_CHECK(reinterpret_cast<uintptr_t>(rows.logits) % detail::pack_bytes == 0 &&
                  rows.columns % detail::Pack<Logit>::size == 0,
              "misaligned address");
  const RowBlock block{detail::threads_for<Logit>(rows.columns)};
  for (int row = 0; row < rows.rows; ++row) detail::score_row<Logit>(block, rows, row);
}

void score_rows(const detail::LogitTensors& tensors) {
  const auto run = [rows = tensors.pointers()] {
    if (rows.type == detail::FloatType::fp32) run_blocks<float>(rows);
    if (rows.type == detail::FloatType::bf16) run_blocks<at::BFloat16>(rows);
    if (rows.type == detail::FloatType::fp16) run_blocks<at::Half>(rows);
  };
  launch({.reads = {tensors.labels, tensors.weights},
          .writes = {tensors.logits, tensors.cross_entropies, tensors.likeliest},
          .run = run});
}

// Products of 16-bit factors with a result in fp32, which CUDA has and the CPU lacks.
at::Tensor wide_product(const at::Tensor& left, const at::Tensor& right, at::ScalarType type) {
  return left.to(type).mm(right.to(type));
}

}  // namespace

void add_loss_kernels(detail::GpuRuntime& runtime) {
  static constexpr detail::LossKernels kernels{.score_rows = score_rows};
  runtime.loss_kernels = &kernels;
  static auto* const operators = new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  operators->impl("mm.dtype", wide_product);
}

}  // namespace composer::test::simulator
