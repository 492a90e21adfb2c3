#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <composer/base/error.h>
#include <composer/hparams/load.h>
#include <composer/tuner/cost_model.h>
#include <composer/tuner/detail/calibration.h>
#include <composer/tuner/strategy.h>

#include <tests/tuner/toy_calibration.h>

#include <tests/support/test.h>

namespace composer::test::cost_model_test {
namespace {

using doctest::Approx;

constexpr int segments = 8;
constexpr int64_t batch = 32;

Cost cost_of(const std::string& yaml, int64_t batch_size = batch) {
  const Strategy strategy = load<Strategy>({}, {.text = yaml}).hparams;
  return detail::predict_cost(toy_calibration(segments, {{1, 2, 4}, {2, 4}}), strategy, batch_size,
                              4);
}

double mib_of(const std::string& yaml, int64_t batch_size = batch) {
  return static_cast<double>(cost_of(yaml, batch_size).peak_bytes) / mib;
}

TEST_CASE("the cost model's memory is that of the arithmetic") {
  // The weights are 64 MiB, their moments 128 and their gradients 64.
  // One rank: 32 samples in 8 segments, and the first gradient.
  CHECK(mib_of("{}") == 192 + 256 + 8);
  // The earlier microbatches' gradients are there too.
  CHECK(mib_of("grad_accum: 4") == 192 + 64 + 64 + 8);
  // The peak is at the first segment, with all gradients.
  CHECK(mib_of("recompute: {}") == 192 + 32 + 64);
  CHECK(mib_of("recompute: {}", 256) == 192 + (7 * 32) + 256 + 8);
  CHECK(mib_of("recompute: {no_recompute_segments: [0, 1, 2]}", 256) ==
        192 + (3 * 256) + (4 * 32) + 256 + 8);
  CHECK(mib_of("recompute: {no_recompute_segments: [5, 6, 7]}", 256) ==
        192 + (5 * 32) + (3 * 256) + 8);

  // Four ranks have 8 samples each. Sharding adds two staging buffers of 4 MiB.
  const auto at_stage = [](int stage, std::string_view more = "") {
    return mib_of(fmt::format("{{nproc: 4, sharding: {{stage: {}}}, {}}}", stage, more));
  };
  CHECK(at_stage(0) == 256 + 64 + 8);
  CHECK(at_stage(1) == 64 + (192 / 4) + 8 + 64 + 8);
  CHECK(at_stage(2) == at_stage(1));
  CHECK(at_stage(3) == (256 / 4) + 8 + 64 + 8 + 8);
  CHECK(at_stage(1, "grad_accum: 2") == 64 + (192 / 4) + 8 + 64 + 32 + 8);
  CHECK(at_stage(2, "grad_accum: 2") == 64 + (192 / 4) + 8 + 32 + 8);
  CHECK(mib_of("{nproc: 4, sharding: {stage: 3, degree: 2}}") == (256 / 2) + 8 + 64 + 8 + 8);
}

TEST_CASE("the cost model's time is that of the arithmetic") {
  const auto ms_of = [](const std::string& yaml) { return cost_of(yaml).step_seconds * 1000; };
  constexpr int passes = 32 * 8 * 3;
  CHECK(ms_of("num_threads: 1") == Approx(passes + 8));
  CHECK(ms_of("{}") == Approx((passes / 4) + 8));
  CHECK(ms_of("{num_threads: 1, grad_accum: 4}") == Approx(passes + 8 + (3 * 4)));
  CHECK(ms_of("{num_threads: 1, recompute: {no_recompute_segments: [0]}}") ==
        Approx(passes + 8 + (32 * 7)));
  CHECK(ms_of("nproc: 4") == Approx((passes / 4) + 8 + 4 + 64));
  // Eight threads take turns on four CPUs.
  CHECK(ms_of("{nproc: 4, num_threads: 2}") == Approx((2 * ((passes / 8) + 8 + 4)) + 64));
  // Each microbatch gathers twice and reduces once, and copies each time.
  CHECK(ms_of("{nproc: 4, sharding: {stage: 3}, grad_accum: 2}") ==
        Approx((passes / 4) + ((8 + (2 * 4)) / 4) + (2 * 3 * (64 + 4))));
  CHECK_FAILS(Error, "3 threads", cost_of("num_threads: 3"));
}

TEST_CASE("no strategy needs less than it takes to open the data") {
  detail::Calibration calibration = toy_calibration(segments, {{4}, {}});
  calibration.opening_bytes = 900 * mib;
  CHECK(detail::predict_cost(calibration, {}, batch, 4).peak_bytes == 900 * mib);
}

}  // namespace
}  // namespace composer::test::cost_model_test
