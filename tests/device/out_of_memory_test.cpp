// The errors are made up here. gpu/memory_limit_test.cpp has real ones.
#include <composer/base/error.h>

#include <tests/device/test_device.h>

namespace composer::test::out_of_memory_test {
namespace {

constexpr const char* of_allocator =
    "CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has a total capacity of 79.11 GiB of "
    "which 1.06 GiB is free. Of the allocated memory 76.20 GiB is allocated by PyTorch, and 1.00 "
    "GiB is reserved by PyTorch but unallocated.";

/// Fails at `event` if the microbatch has more than `most` samples.
TrainerOptions failing_run(Event event, const char* message, int64_t most) {
  TrainerOptions options = toy_run_on_device(3_ba);
  options.val_data = toy_data(11, {false, false});
  options.callbacks = {
      on(event, [=](State& state) { TORCH_CHECK(state.batch.samples() <= most, message); })};
  return options;
}

}  // namespace

TEST_CASE("auto microbatching understands each library's words for a lack of memory") {
  TrainerOptions halves = failing_run(Event::after_forward, "", 2);
  halves.hparams.device_train_microbatch_size = CountOrAuto{2};
  const at::Tensor expected = trained_weights(halves);
  for (const char* message :
       {of_allocator, "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "FIND was unable to find an engine to execute this computation"}) {
    CAPTURE(message);
    TrainerOptions options = failing_run(Event::after_forward, message, 2);
    options.hparams.grad_accum.automatic = true;
    CHECK(trained_weights(options).equal(expected));
  }

  TrainerOptions other = failing_run(Event::after_forward, "CUBLAS_STATUS_NOT_SUPPORTED", 2);
  other.hparams.grad_accum.automatic = true;
  CHECK_THROWS_WITH(trained_weights(other), "CUBLAS_STATUS_NOT_SUPPORTED");
}

TEST_CASE("without auto, the message is short and names the fix") {
  CHECK_THROWS_WITH_AS(trained_weights(failing_run(Event::after_forward, of_allocator, 2)),
                       "out of GPU memory: 1.50 GiB does not fit beside the 76.20 GiB in use; set "
                       "device_train_microbatch_size below 4, or to auto",
                       OutOfMemoryError);
  CHECK_FAILS(OutOfMemoryError, "set device_eval_microbatch_size below 4",
              trained_weights(failing_run(Event::eval_after_forward, of_allocator, 2)));
}

TEST_CASE("with auto, evaluation shrinks too, and counts each sample once") {
  const auto scores = [](int64_t most) {
    TrainerOptions options = failing_run(Event::eval_after_forward, of_allocator, most);
    options.hparams.grad_accum.automatic = true;
    return Trainer(options).eval().at("eval");
  };
  const Scores whole = scores(4);
  const Scores single = scores(1);
  REQUIRE(!whole.empty());
  for (const auto& score : whole) CHECK(single.at(score.first) == doctest::Approx(score.second));
  CHECK_FAILS(OutOfMemoryError, "even one sample is too much", scores(0));
}

}  // namespace composer::test::out_of_memory_test
