#include <composer/base/error.h>
#include <composer/callbacks/loggers/in_memory.h>
#include <composer/trainer/process.h>

#include <tests/device/test_device.h>

namespace composer::test::process_keys_test {
namespace {

struct WarningCount : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override { ++count; }
  int count = 0;
};

}  // namespace

TEST_CASE("allow_tf32 sets what cuDNN and cuBLAS read, and draws no warning") {
  WarningCount warnings;
  const c10::WarningUtils::WarningHandlerGuard guard(&warnings);
  const auto check = [](std::optional<bool> allow, bool convolutions, bool matrices) {
    configure_process({.allow_tf32 = allow});
    const at::Context& context = at::globalContext();
    const auto rounds = [&](at::Float32Backend backend, at::Float32Op op) {
      return context.float32Precision(backend, op) == at::Float32Precision::TF32;
    };
    CHECK(rounds(at::Float32Backend::CUDA, at::Float32Op::CONV) == convolutions);
    CHECK(rounds(at::Float32Backend::CUDA, at::Float32Op::MATMUL) == matrices);
    CHECK(!rounds(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL));
    // These throw if the older and the newer flags disagree.
    CHECK(context.allowTF32CuDNN() == convolutions);
    CHECK(context.allowTF32CuBLAS() == matrices);
  };
  check(true, true, true);
  check(false, false, false);
  check(std::nullopt, true, false);
  CHECK(warnings.count == 0);

  // TF32 would round this to 1.
  const at::Tensor fine = at::full({256, 256}, 1 + 0x1p-12, test_device());
  CHECK(fine.mm(at::eye(256).to(fine.device())).equal(fine));
}

TEST_CASE("a run on the CPU says that the keys for a GPU have no effect") {
  const std::string yaml =
      "model: mlp\ntrain_batch_size: 2\nmax_duration: 1ba\nloggers: [in_memory]\n"
      "train_dataset: {synthetic: {total_dataset_size: 2, data_shape: [4], num_classes: 2}}\n"
      "gpu_memory_limit: 1GB\nallow_tf32: true\ncuda_kernels: true\n";
  const RunHparams run = load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
  const TrainerOptions options = on_test_device(run);
  std::string notices;
  for (const auto& text : dynamic_cast<InMemoryLogger&>(*options.loggers.front()).notices()) {
    notices += text;
  }
  for (const std::string key : {"gpu_memory_limit", "allow_tf32", "cuda_kernels"}) {
    CHECK((notices.find(key + " has no effect") == std::string::npos) == on_gpu());
  }
  if (default_device().is_cpu()) {
    CHECK_FAILS(ConfigError, "there is no GPU", configure_process(run.process));
    CHECK_NOTHROW(configure_process_for(run));
    configure_process();
  }
}

}  // namespace composer::test::process_keys_test
