#include <nlohmann/json.hpp>

#include <composer/cli/bench_report.h>
#include <composer/run/benchmark.h>

#include <tests/support/test.h>

namespace composer::test::bench_report_test {

using doctest::Contains;

TEST_CASE("a GPU's report has both pools, the transfer between them, and the graphs") {
  const auto with_pool = [](const char* device, double ms) {
    return BenchmarkResult{.ms_per_step = ms,
                           .split = {.replay = 0.125},
                           .replayed_steps = 30,
                           .pool_device = device,
                           .device = "cuda:0",
                           .gpu_name = "Some GPU"};
  };
  const BenchmarkResult on_cpu = with_pool("cpu", 0.75);
  const BenchmarkResult on_gpu = with_pool("cuda", 0.5);
  for (cli::BenchRow row : {cli::BenchRow{.result = on_cpu, .other_pool = on_gpu},
                            cli::BenchRow{.result = on_gpu, .other_pool = on_cpu}}) {
    const auto json = nlohmann::json::parse(cli::bench_json({row}, {}));
    CHECK(json.at("transfer_ms").get<double>() == 0.25);
    CHECK(json.at("pools").at("cpu").at("ms_per_step").get<double>() == 0.75);
    CHECK(json.at("pools").at("cuda").at("ms_per_step").get<double>() == 0.5);
    CHECK(json.at("replayed_steps").get<int>() == 30);
    CHECK(json.at("gpu").get<std::string>() == "Some GPU");

    const std::string text = cli::bench_text({row}, {});
    CHECK(text == Contains("0.250 ms a step: 0.750 with the pool on the CPU, 0.500 on the GPU"));
    CHECK(text == Contains("30 of 30 steps were CUDA graphs"));
    CHECK(text == Contains("replay 0.125"));
    CHECK(text == Contains("cuda:0 (Some GPU)"));

    row.settings = {{"seed", "1"}};
    CHECK(cli::bench_text({row}, {}) == Contains("0.125  30 of 30     0.250\n"));
  }
}

}  // namespace composer::test::bench_report_test
