#include <nlohmann/json.hpp>

#include <tests/support/composer_process.h>
#include <tests/support/fashion_mnist.h>

#include <tests/support/test.h>

namespace composer::test::bench_test {

using doctest::Approx;
using doctest::Contains;
using nlohmann::json;

namespace {

struct Bench : Workspace {
  Bench() {
    // Neither the data nor the weights exist: a benchmark must not need them.
    write("mnist.yaml", R"(model: mnist_classifier
train_dataset: {mnist: {datadir: absent, download: false}}
val_dataset: {mnist: {datadir: absent, download: false}}
load_path: absent.safetensors
max_duration: 1ba
train_batch_size: 4
)");
  }

  Outcome bench(std::vector<std::string> words) const {
    words.insert(words.begin(), {"bench", "-f", "mnist.yaml", "--warmup=1", "--steps=2"});
    return run(words);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Bench, "any file is timed on synthetic data, and nothing is written") {
  const json result = json::parse(
      bench({"--json", "--train_dataset.mnist.synthetic_memory_format=channels_last"}).out);
  CHECK(result.at("pool_bytes").get<int>() == 100 * ((28 * 28 * 4) + 8));
  CHECK(result.at("pool_device").get<std::string>() == "cpu");
  CHECK(result.at("input_strides").dump() == "[784,1,28,1]");
  CHECK(result.at("layout").get<std::string>() == "channels_last");
  CHECK(result.at("repeat_ms_per_step").size() == 3);
  CHECK(result.at("samples_per_sec").get<double>() * result.at("ms_per_step").get<double>() ==
        Approx(4000));
  CHECK(result.contains("loader_ms_per_batch"));
  CHECK(result.at("peak_rss_mb").get<double>() > 0);
  CHECK(!exists(path() / "runs"));
}

TEST_CASE_FIXTURE(Bench, "forward-only has no backward pass") {
  const json split = json::parse(bench({"--json", "--forward-only"}).out).at("split_ms");
  CHECK(split.at("forward").get<double>() > 0);
  CHECK(split.at("backward").get<double>() == 0);
}

TEST_CASE_FIXTURE(Bench, "a sweep has a row for each combination, also where memory runs out") {
  const std::vector<std::string> sweep{"--memory_limit=50MB", "--sweep", "train_batch_size=4096,2",
                                       "--sweep", "fast_paths=true,false"};
  const Outcome table = bench(sweep);
  CHECK(table.status == 0);
  CHECK(table.out == Contains("out of memory"));

  auto as_json = sweep;
  as_json.emplace_back("--json");
  const json rows = json::parse(bench(as_json).out).at("rows");
  REQUIRE(rows.size() == 4);
  CHECK(rows[0].at("status").get<std::string>() == "out_of_memory");
  CHECK(rows[3].at("settings").dump() == R"({"fast_paths":"false","train_batch_size":"2"})");
  CHECK(rows[3].at("layout").get<std::string>() == "contiguous_format");

  const Outcome partial = bench({"--sweep", "train_batch_size=2,70000"});
  CHECK(partial.status == 1);
  CHECK(partial.out == Contains("error"));
  CHECK(bench({"--sweep", "train_batch_size=2,0"}).status == 2);
  CHECK(bench({"--sweep", "train_batch_size"}).err == Contains("KEY=A,B,C"));
}

TEST_CASE_FIXTURE(Bench, "--compare-real reads the real data too" * needs_fashion_mnist()) {
  CHECK(bench({"--compare-real"}).err == Contains("absent"));
  const json result =
      json::parse(bench({"--json", "--compare-real", "--train_dataset", "fashion_mnist",
                         "--train_dataset.fashion_mnist.download=false"})
                      .out);
  CHECK(result.at("real").at("pool_bytes").get<int>() == 0);
  CHECK(result.at("real_slowdown").get<double>() > 0);
}

}  // namespace composer::test::bench_test
