#include <cmath>
#include <map>
#include <sstream>

#include <composer/base/error.h>
#include <composer/cli/report/curve.h>
#include <composer/cli/report/metrics_reader.h>

#include <tests/support/test.h>

namespace composer::test::metrics_reader_test {

using namespace composer::report;

namespace {

Metrics read(const std::string& text) {
  std::istringstream file(text);
  return read_metrics(file, "m.jsonl");
}

const std::string first_line = R"({"time/batch":1,"time/epoch":0,"time/sample":8,"loss":2.5})"
                               "\n";

}  // namespace

TEST_CASE("each key becomes a curve, and the counters give its positions") {
  const Metrics metrics =
      read(first_line + R"({"loss":null,"time/train":3,"time/batch":2,"time/sample":16})");
  CHECK(metrics.end.batch == 2);
  CHECK(metrics.end.sample == 16);
  CHECK(metrics.counts_samples);
  CHECK_FALSE(metrics.torn);
  REQUIRE(metrics.curves.size() == 2);
  const Curve& loss = metrics.curves.at("loss");
  REQUIRE(loss.bins().size() == 2);
  CHECK(loss.bins()[0].mean == 2.5);
  CHECK(loss.bins()[0].first.sample == 8);
  CHECK(loss.bins()[1].nulls == 1);
  CHECK(std::isnan(loss.last().value));
  CHECK(metrics.curves.at("time/train").last().position.batch == 2);
}

TEST_CASE("a byte order mark, CRLF, blank lines and an empty file are no damage") {
  const Metrics metrics = read("\xEF\xBB\xBF{\"time/batch\": 1.0, \"a\": 3}\r\n\r\n\n");
  CHECK(metrics.curves.at("a").last().value == 3);
  CHECK_FALSE(metrics.counts_samples);
  CHECK(read("").curves.empty());
}

TEST_CASE("a last line that is torn anywhere is left out whole") {
  const std::string line = R"({"time/batch":2,"loss":-1.5e-3,"né":null})";
  for (size_t size = 1; size < line.size(); ++size) {
    CAPTURE(size);
    const Metrics metrics = read(first_line + line.substr(0, size));
    CHECK(metrics.torn);
    CHECK(metrics.end.batch == 1);
    CHECK(metrics.curves.at("loss").last().value == 2.5);
  }
}

TEST_CASE("other damage is an error with the file and the line") {
  const auto second = [](const std::string& line) { return read(first_line + line); };
  CHECK_FAILS(DataError, "m.jsonl:2: the line stops inside", second("{\"time/batch\":2,\n"));
  CHECK_FAILS(DataError, "m.jsonl:3: the line is not valid JSON at column 1", second("\nbatch,a"));
  CHECK_FAILS(DataError, R"(column 21, near "h\":2,\"a\":NaN}")",
              second(R"({"time/batch":2,"a":NaN})"));
  CHECK_FAILS(DataError, ":2: the line is not valid JSON", second(R"({"time/batch":2}{"a")"));
  CHECK_FAILS(DataError, ":2: the line is not valid JSON", second("{\"\xFF\":1}"));
  CHECK_FAILS(DataError, ":2: the line is not a JSON object", second("[1]"));
  CHECK_FAILS(DataError, ":2: the line is not a JSON object", second("7"));
  CHECK_FAILS(DataError, ":2: \"a\" is neither a number nor null", second(R"({"a":"1"})"));
  CHECK_FAILS(DataError, ":2: \"a\" is neither a number nor null", second(R"({"a":{"b":1}})"));
  CHECK_FAILS(DataError, ":2: the line has no time/batch", second(R"({"a":1})"));
  CHECK_FAILS(DataError, ":2: time/batch is 1.5, which", second(R"({"time/batch":1.5})"));
  CHECK_FAILS(DataError, ":2: time/batch is nan, which", second(R"({"time/batch":null})"));
  CHECK_FAILS(DataError, ":2: time/batch goes back from 1 to 0", second(R"({"time/batch":0})"));
  CHECK_FAILS(DataError, ":2: the line holds a zero byte",
              second(std::string(R"({"time/batch":2})") + '\0'));
}

TEST_CASE("the length of a line and the number of keys are limited") {
  CHECK_FAILS(DataError, ":1: the line is longer than the limit", read(std::string(5 << 20, ' ')));
  std::string line = R"({"time/batch":1)";
  for (int i = 0; i <= 20'000; ++i) line += fmt::format(R"(,"{}":0)", i);
  CHECK_FAILS(DataError, "more keys than the limit of 20000", read(line + "}"));
}

TEST_CASE("thinning keeps a spike, a dip and a null in their places") {
  Curve curve;
  const std::map<int64_t, double> odd{{123'457, 50}, {500'001, -3}, {777'777, std::nan("")}};
  for (int64_t batch = 1; batch <= 1'000'000; ++batch) {
    curve.add({{batch, 0}, odd.contains(batch) ? odd.at(batch) : 1});
  }
  CHECK(curve.highest()->position.batch == 123'457);
  CHECK(curve.lowest()->position.batch == 500'001);

  for (const size_t most : {Curve::most_bins, size_t{33}}) {
    curve.thin_to(most);
    CHECK(curve.bins().size() <= most);
    CHECK(curve.bins().size() > most / 2);
    int64_t next = 1;
    double sum = 0;
    for (const Bin& bin : curve.bins()) {
      const auto holds = [&](int64_t at) { return bin.first.batch <= at && at <= bin.last.batch; };
      CHECK(bin.first.batch == next);
      CHECK(bin.high == (holds(123'457) ? 50 : 1));
      CHECK(bin.low == (holds(500'001) ? -3 : 1));
      CHECK(bin.nulls == (holds(777'777) ? 1 : 0));
      next = bin.last.batch + 1;
      sum += bin.mean * bin.finite;
    }
    CHECK(next == 1'000'001);
    CHECK(sum == doctest::Approx(999'997 + 50 - 3).epsilon(1e-9));
  }
}

TEST_CASE("the mean of huge values does not overflow") {
  Curve curve;
  for (const double value : {1.7e308, 1.7e308, -1.7e308, 1.7e308}) curve.add({{}, value});
  curve.thin_to(1);
  CHECK(curve.bins().front().mean == doctest::Approx(0.85e308));
}

}  // namespace composer::test::metrics_reader_test
