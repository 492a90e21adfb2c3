#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::report_test {

using doctest::Contains;

TEST_CASE_FIXTURE(Workspace, "report draws what train wrote, also while a run is still writing") {
  REQUIRE(run({"-f", "run.yaml", "--run_name", "slow", "--lr", "0.01"}).status == 0);
  const std::string metrics = read("runs/slow/metrics.jsonl");
  write("live.jsonl", metrics.substr(0, metrics.size() - 5));

  const Outcome first = run({"report", "runs/slow", "live.jsonl"});
  CHECK(first.status == 0);
  CHECK(first.out == "Wrote report.html\n");
  CHECK(first.err == "note: the last line of live.jsonl is unfinished, and is left out\n");
  const std::string page = read("report.html");
  CHECK(page.c_str() == Contains(R"("key":"metrics/eval/Accuracy")"));
  CHECK(page.c_str() == Contains(R"("key":"optimizers.sgd.lr","values":["0.01",null])"));

  CHECK(run({"report", "runs/slow", "--output=report.html"}).status == 0);
  CHECK(read("report.1.html") == page);
}

TEST_CASE_FIXTURE(Workspace, "report writes nothing after a mistake") {
  const auto check_fails = [&](const std::vector<std::string>& words, int status, const char* why) {
    const Outcome outcome = run(words);
    CHECK(outcome.status == status);
    CHECK(outcome.err.c_str() == Contains(why));
  };
  check_fails({"report"}, 2, "no run was given");
  check_fails({"report", "--smooth", "a"}, 2, "no option '--smooth'");
  check_fails({"report", "-o", "a.jsonl", "b.jsonl"}, 2, "give --output NAME.html");
  check_fails({"report", "run.yaml"}, 1, "run.yaml:1: the line is not valid JSON");
  CHECK_FALSE(std::filesystem::exists(*this / "report.html"));
}

}  // namespace composer::test::report_test
