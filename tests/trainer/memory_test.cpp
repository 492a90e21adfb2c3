#include <malloc.h>

#include <composer/base/detail/machine.h>
#include <composer/base/placement.h>
#include <composer/kernels/allocator.h>
#include <composer/nn/layers.h>
#include <composer/trainer/process.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::memory_test {
namespace {

TrainerOptions image_run(int64_t side, int64_t batch_size, Time max_duration) {
  torch::manual_seed(0);
  const auto network = std::make_shared<nn::Sequential>();
  network->push_back(std::make_shared<nn::Conv2d>(nn::Conv2dOptions{1, 16, 3}));
  network->push_back(std::make_shared<nn::BatchNorm>(nn::BatchNormOptions{16}));
  network->push_back(torch::nn::AdaptiveAvgPool2d(1));
  network->push_back(torch::nn::Flatten());
  const auto data =
      TensorDataset::make(at::randn({64, 1, side, side}), at::randint(16, {64}, at::kLong));
  return {.model = std::make_shared<Classifier>(network),
          .train_data = data,
          .val_data = data,
          .optimizer = SGD::with({.lr = 0.1, .momentum = 0.9}),
          .hparams = {.max_duration = max_duration,
                      .train_batch_size = batch_size,
                      .eval_batch_size = 8,
                      .seed = 0}};
}

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace

TEST_CASE("auto microbatching finds a size that fits, and undoes the failed tries") {
  // The convolution's output alone is 246 kB a sample, and 15.7 MB for the batch.
  configure_process({.memory_limit = ByteSize{24'000'000}});
  TrainerOptions options = image_run(64, 64, 2_ba);
  CHECK_FAILS(OutOfMemoryError, "device_train_microbatch_size below 64", Trainer(options).fit());

  const auto recorder = std::make_shared<Recorder>();
  options = image_run(64, 64, 2_ba);
  options.hparams.grad_accum.automatic = true;
  options.loggers = {recorder};
  const at::Tensor found = trained_weights(options);
  const auto size =
      static_cast<int64_t>(recorder->values("trainer/device_train_microbatch_size").back());
  CHECK(size < 64);

  configure_process();
  options = image_run(64, 64, 2_ba);
  options.hparams.device_train_microbatch_size = CountOrAuto{size};
  CHECK(trained_weights(options).equal(found));
}

TEST_CASE("memory and threads level off over 10,000 steps with prefetching and evaluation") {
  configure_process({.num_threads = 1});
  TrainerOptions options = image_run(10, 4, 10'000_ba);
  options.hparams.dataloader.num_workers = 2;
  options.hparams.eval_interval = 20_ep;
  Trainer trainer(options);
  while (trainer.state().timestamp.batch < 2000) trainer.step();
  const size_t heap = ::mallinfo2().uordblks;
  const int64_t reserved = cpu_allocator_statistics().reserved;
  const int64_t threads = thread_count();
  trainer.fit();
  // A leak of 32 bytes a step would show.
  CHECK(::mallinfo2().uordblks < heap + 200'000);
  CHECK(cpu_allocator_statistics().reserved == reserved);
  // Two loader threads may still be leaving the kernel's list.
  CHECK(thread_count() <= threads + 2);
  configure_process();
}

TEST_CASE("the process takes its threads and deterministic mode from the hparams") {
  configure_process({.num_threads = 3, .deterministic_mode = true});
  CHECK(at::get_num_threads() == 3);
  CHECK(at::globalContext().deterministicAlgorithms());
  configure_process();
  CHECK(at::get_num_threads() <= detail::available_cpus());
  CHECK(!at::globalContext().deterministicAlgorithms());
  CHECK_FAILS(ConfigError, "local_world_size is 0",
              configure_process({}, Placement{.world_size = 2, .local_world_size = 0}));
}

}  // namespace composer::test::memory_test
