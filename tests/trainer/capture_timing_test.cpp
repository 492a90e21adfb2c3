#include <composer/trainer/detail/capture_timing.h>

#include <tests/support/test.h>

namespace composer::test::capture_timing_test {
namespace {

using detail::CaptureTiming;
using detail::Fingerprint;

Fingerprint numbered(int64_t number) {
  Fingerprint print;
  print.add(number);
  return print;
}

}  // namespace

TEST_CASE("each capture waits for twice as many equal steps, up to 64") {
  CaptureTiming timing;
  for (const int expected : {2, 4, 8, 16, 32, 64, 64}) {
    int steps = 1;
    while (!timing.is_due(numbered(expected))) ++steps;
    CHECK(steps == expected);
    CHECK(!timing.is_unsteady());
  }
}

TEST_CASE("odd steps between replays never lead to a capture") {
  CaptureTiming timing;
  for (int epoch = 0; epoch < 200; ++epoch) {
    CHECK(!timing.is_due(numbered(1)));
    timing.note_hit();
  }
  CHECK(!timing.is_unsteady());
}

TEST_CASE("a hundred steps that keep changing are unsteady") {
  CaptureTiming timing;
  for (int step = 1; step <= 100; ++step) {
    CHECK(!timing.is_due(numbered(step % 2)));
    CHECK(timing.is_unsteady() == (step == 100));
  }
}

}  // namespace composer::test::capture_timing_test
