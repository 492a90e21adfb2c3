#include <vector>

#include <composer/base/error.h>
#include <composer/base/time.h>
#include <composer/base/timeline.h>

#include <tests/support/test.h>

namespace composer::test::time_test {

TEST_CASE("a time is a number and a unit") {
  CHECK(Time::parse("10ep") == 10_ep);
  CHECK(Time::parse(" 2 BA ") == 2_ba);
  CHECK(Time::parse("1_000sp") == 1000_sp);
  CHECK(Time::parse("3e4tok") == 30000_tok);
  CHECK(Time::parse("0.25dur") == 0.25_dur);
  CHECK(Time::parse("4iter") == 4_iter);
  CHECK(Time::parse("90sec") == 90_sec);
  CHECK(Time::parse("1h20m30s") == 4830_sec);
  CHECK(Time::parse("90m") == 5400_sec);
  CHECK(Time::parse("2", TimeUnit::epoch) == 2_ep);
  CHECK(Time::parse("26214400000tok").to_string() == "26214400000tok");
}

TEST_CASE("other text is no time") {
  for (const char* text : {"", "ep", "2", "ten ep", "1epoch", "nanba", "30s1h", "1e999ba"}) {
    CAPTURE(text);
    CHECK_FAILS(ConfigError, "is not a time", Time::parse(text));
  }
  CHECK_FAILS(ConfigError, "too long", Time::parse("1e30ba"));
}

TEST_CASE("1.5ep is an error, never one epoch") {
  CHECK_FAILS(ConfigError, "not a whole number", Time::parse("1.5ep"));
  CHECK_FAILS(ConfigError, "not a whole number", Time::parse("1.5", TimeUnit::epoch));
}

TEST_CASE("units convert exactly or not at all") {
  const Timeline known{.max_duration = 4_ep, .batches_per_epoch = 10, .schedule_ratio = 0.5};
  CHECK(known.resolve(3_ep) == 30_ba);
  CHECK(known.resolve(0.33_dur) == 13_ba);
  CHECK((100_ba).scaled(0.57) == 57_ba);
  CHECK(known.resolve_scaled(3_ep) == 15_ba);
  CHECK(known.resolve_scaled(1_dur) == 40_ba);
  CHECK_FAILS(ConfigError, "iteration_length", known.resolve(1_iter));

  const Timeline stream{.max_duration = 4_ep, .iteration_length = 100_tok};
  CHECK(stream.resolve(3_ep) == 3_ep);
  CHECK(stream.resolve(3_iter) == 300_tok);
  CHECK_FAILS(ConfigError, "length of an epoch is unknown", stream.resolve(0.3_dur));
}

TEST_CASE("the elapsed fraction advances within an epoch") {
  const Timeline timeline{.max_duration = 1_ep, .batches_per_epoch = 8};
  CHECK(timeline.elapsed_fraction({.batch = 2, .batch_in_epoch = 2}) == 0.25);
}

TEST_CASE("an interval comes whenever a multiple of it is passed") {
  const auto batches_at = [](Time interval, int batches) {
    const Timeline timeline{.max_duration = 100_ba};
    std::vector<int64_t> due;
    for (Timestamp now; now.batch < batches;) {
      const Timestamp before = now;
      now.finish_batch(4, 64, 0.4);
      if (timeline.interval_passed(interval, before, now)) due.push_back(now.batch);
    }
    return due;
  };
  CHECK(batches_at(100_tok, 7) == std::vector<int64_t>{2, 4, 5, 7});
  CHECK(batches_at(10_sp, 7) == std::vector<int64_t>{3, 5});
  CHECK(batches_at(1_sec, 4) == std::vector<int64_t>{3});
  CHECK(batches_at(0.07_dur, 14) == std::vector<int64_t>{7, 14});
  CHECK(batches_at(0.025_dur, 7) == std::vector<int64_t>{3, 6});
  CHECK(batches_at(0_ba, 7).empty());
}

}  // namespace composer::test::time_test
