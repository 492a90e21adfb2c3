#include <functional>
#include <numeric>
#include <vector>

#include <composer/trainer/detail/time_ledger.h>

#include <tests/support/test.h>

namespace composer::test::time_ledger_test {

using doctest::Approx;

namespace {

/// What is booked for 300 batches, which the host queues at once and waits for after each 100.
std::vector<double> booked(const std::function<double(int)>& seconds_of) {
  detail::TimeLedger ledger;
  std::vector<double> seconds;
  int finished = 0;
  for (int queued = 1; queued <= 300; ++queued) {
    if (!ledger.knows_pace() || queued % 100 == 0) {
      while (finished < queued) ledger.report(seconds_of(finished++));
    }
    seconds.push_back(ledger.book(queued - finished));
  }
  return seconds;
}

}  // namespace

TEST_CASE("batches that are still running count at the pace that follows the slow first ones") {
  const auto seconds_of = [](int batch) { return batch < 3 ? 2 : 0.01; };
  const std::vector<double> seconds = booked(seconds_of);
  for (int batch = 0; batch < 300; ++batch) CHECK(seconds[batch] == Approx(seconds_of(batch)));
}

TEST_CASE("a change of pace is made up for, and time never stands still") {
  for (const double later : {0.5, 3.0}) {
    const std::vector<double> seconds = booked([&](int batch) { return batch < 50 ? 1 : later; });
    CHECK(std::reduce(seconds.begin(), seconds.end()) == Approx(50 + (250 * later)));
    CHECK(std::ranges::min(seconds) > 0);
  }
}

}  // namespace composer::test::time_ledger_test
