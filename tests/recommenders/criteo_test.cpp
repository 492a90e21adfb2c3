#include <cmath>
#include <future>

#include <fmt/ranges.h>
#include <zlib.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/criteo.h>

#include <tests/recommenders/record_data.h>

#include <tests/support/test.h>

namespace composer::test::criteo_test {
namespace {

namespace fs = std::filesystem;

struct Logs : TemporaryFolder {
  std::shared_ptr<Dataset> open(const fs::path& root, int64_t block_size = 4'000'000) const {
    return Criteo::make({.files = {.data_root = {root}, .shuffle_window = 3},
                         .indexing = {.block_size = {block_size}, .cache_dir = path() / "cache"}});
  }
  Batch read(std::string_view text) const {
    return every_sample(*open(write(fmt::format("{}.tsv", ++files), text)));
  }
  std::string gzipped(std::string_view text, const char* mode = "wb") const {
    gzFile file = gzopen((path() / "member").c_str(), mode);
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return detail::read_file(path() / "member", 1 << 24);
  }
  std::vector<fs::path> indexes() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(path() / "cache")) {
      if (entry.path().extension() == ".index") found.push_back(entry.path());
    }
    return found;
  }

  mutable int files = 0;
};

/// These counts and categories come first, and the others are missing.
std::string line_of(std::string_view label, std::vector<std::string> counts,
                    std::vector<std::string> categories) {
  counts.resize(13);
  categories.resize(26);
  return fmt::format("{}{}\t{}", label, fmt::join(counts, "\t"), fmt::join(categories, "\t"));
}

TEST_CASE("criteo takes logarithms of counts, and 0 for what is missing") {
  const Logs logs;
  const std::string first = line_of("1\t", {"5", "", "-2", "1382"}, {"68fd1e64", "", "FFFFFFFF"});
  const std::string second = line_of("0\t", {"0", "3.0", " 7 "}, {"00000001", "a"});
  const std::vector texts{
      first + "\n" + second + "\n", first + "\n" + second, first + "\r\n" + second + "\r\n\r\n",
      "\xef\xbb\xbf" + first + "\n\n" + second, logs.gzipped(first + "\n" + second)};
  for (const std::string& text : texts) {
    const Batch batch = logs.read(text);
    const at::Tensor expected = at::zeros({2, 13});
    expected[0][0] = std::log(6);
    expected[0][3] = std::log(1383);
    expected[1][1] = std::log(4);
    expected[1][2] = std::log(8);
    CHECK(batch["dense"].equal(expected));
    CHECK(batch["labels"].equal(at::tensor({1.0F, 0.0F}).view({2, 1})));
    CHECK(ids_of(batch, "cat_0") == Ids{1761418852, 1});
    CHECK(ids_of(batch, "cat_1") == Ids{0, 10});
    CHECK(ids_of(batch, "cat_2") == Ids{4294967295, 0});
    CHECK(ids_of(batch, "cat_25") == Ids{0, 0});
  }
}

TEST_CASE("criteo's test file has no labels, and does not mix with one that has") {
  const Logs logs;
  const auto data = logs.open(logs.write("kaggle/test.txt", line_of("", {"", "80"}, {"ab"})));
  const Batch batch = every_sample(*data);
  CHECK(!batch.contains("labels"));
  CHECK(batch["dense"][0][1].item<float>() == doctest::Approx(std::log(81)));
  CHECK(ids_of(batch, "cat_0") == Ids{0xab});
  CHECK(data->shape().features->tasks.empty());
  logs.write("kaggle/train.txt", criteo_lines(0, 1));
  CHECK_FAILS(DataError, "train.txt has labels and", logs.open(logs / "kaggle"));
}

TEST_CASE("criteo names the file and line of a fault") {
  const Logs logs;
  const auto after_many = [&](const std::string& line) {
    const auto name = fmt::format("{}/log.gz", ++logs.files);
    const std::string text = criteo_lines(0, 40) + "\n" + line + "\n";
    return every_sample(*logs.open(logs.write(name, logs.gzipped(text)), 1000));
  };
  CHECK_FAILS(DataError, "log.gz, line 42: the line has 2 fields, and the first has 40",
              after_many("1\t2"));
  CHECK_FAILS(DataError, "line 42: field 3 is 'x', and not a number",
              after_many(line_of("1\t", {"1", "x"}, {})));
  CHECK_FAILS(DataError, "field 15 is '12g', and not a hex",
              after_many(line_of("1\t", {}, {"12g"})));
  CHECK_FAILS(DataError, "below 2^63", after_many(line_of("1\t", {}, {"8000000000000000"})));
  CHECK_FAILS(DataError, "the label is 2", after_many(line_of("2\t", {}, {})));
  CHECK_FAILS(DataError, "the label is missing", after_many(line_of("\t", {}, {})));
  CHECK_FAILS(DataError, "line 42: the line is longer", after_many(std::string(20'000, '1')));
  CHECK_FAILS(DataError, "line 1: the line has 1 field, and not Criteo's 40", logs.read("1,2,3\n"));
  CHECK_FAILS(DataError, "if it is a header", logs.read(line_of("label\t", {"I1"}, {})));
  CHECK_FAILS(DataError, "hold no samples", logs.read(""));

  CHECK_FAILS(DataError, "line 41: the file ends within the line, after 3",
              logs.open(logs.write("cut", criteo_lines(0, 40) + "1\t5\t1")));

  std::string whole = logs.gzipped(criteo_lines(0, 40));
  CHECK_FAILS(DataError, "is truncated", logs.read(whole.substr(0, whole.size() - 3)));
  CHECK_FAILS(DataError, "is damaged", logs.read(whole + "stray text"));
  whole[whole.size() - 6] ^= 1;
  CHECK_FAILS(DataError, "is damaged", logs.read(whole));
}

TEST_CASE("data_root is a file, a folder or a pattern, with numbers in their order") {
  const Logs logs;
  logs.write("logs/day_10.gz", logs.gzipped(criteo_lines(4, 2)));
  logs.write("logs/day_2", criteo_lines(2, 2));
  logs.write("logs/day_1", criteo_lines(0, 2));
  logs.write("logs/day_3", "");
  logs.write("logs/later/day_0", criteo_lines(6, 1));
  for (const char* other : {"logs/readme.txt", "logs/_SUCCESS", "logs/.day_1.crc"}) {
    logs.write(other, "no data");
  }
  fs::create_directory_symlink(logs / "logs", logs / "logs/later/loop");
  const auto ids = [&](const char* root) {
    return ids_of(every_sample(*logs.open(logs / root)), "cat_0");
  };
  CHECK(ids("logs") == ids_from(0, 7));
  CHECK(ids("logs/day_*") == ids_from(0, 6));
  CHECK(ids("logs/day_{2,10.gz}") == ids_from(2, 4));
  CHECK_FAILS(DataError, "day_2 twice",
              Criteo::make({.files = {.data_root = {logs / "logs/", logs / "logs/./day_2"}}}));
  logs.write("logs/day_10", criteo_lines(4, 2));
  CHECK_FAILS(DataError, "day_10.gz and", ids("logs"));
  CHECK_FAILS(DataError, "where there is no data file", ids("logs/week_*"));
  CHECK_FAILS(ConfigError, "criteo needs data_root", Criteo::make());
  CHECK_FAILS(ConfigError, "only local files", logs.open("s3://bucket/logs"));
}

TEST_CASE("a file shuffles alike however it is compressed") {
  const Logs logs;
  const std::string text = criteo_lines(0, 3000);
  // Members end within lines; one is empty, and one stored as it is.
  const std::string members = logs.gzipped(text.substr(0, 300'001)) + logs.gzipped("") +
                              logs.gzipped(text.substr(300'001, 200'000), "wb0") +
                              logs.gzipped(text.substr(500'001), "wb1") + std::string(100, '\0');
  const auto epoch = [&](const char* name, const std::string& bytes) {
    return epoch_ids(logs.open(logs.write(name, bytes), 30'000), "cat_0", {.batch_size = 64});
  };
  const Ids order = epoch("plain", text);
  CHECK(order != ids_from(0, 3000));
  CHECK(sorted(order) == ids_from(0, 3000));
  CHECK(epoch("one.gz", logs.gzipped(text)) == order);
  CHECK(epoch("members.gz", members) == order);
}

TEST_CASE("a late block of a gzip file is read without the bytes before it") {
  const Logs logs;
  std::string bytes = logs.gzipped(criteo_lines(0, 6000));
  const fs::path path = logs.write("day_0.gz", bytes);
  logs.open(path, 30'000);

  // With the same size and time, the file is not scanned again either.
  const auto time = fs::last_write_time(path);
  std::fill_n(bytes.begin() + (bytes.size() / 4), bytes.size() / 4, 'x');
  fs::last_write_time(logs.write("day_0.gz", bytes), time);
  const auto data = logs.open(logs / "day_0.gz", 30'000);
  CHECK(ids_of(data->batch(ids_from(5000, 1000), RandomKey()), "cat_0") == ids_from(5000, 1000));
}

TEST_CASE("an index is made once, outside the data's folder, and again when it is stale") {
  const Logs logs;
  const fs::path path = logs.write("data/day_0", criteo_lines(0, 500));
  std::vector<std::future<int64_t>> ranks(3);
  for (auto& rank : ranks) {
    rank = std::async(std::launch::async, [&] { return *logs.open(path, 5000)->size(); });
  }
  for (auto& rank : ranks) CHECK(rank.get() == 500);
  CHECK(std::distance(fs::directory_iterator(logs / "data"), {}) == 1);
  REQUIRE(logs.indexes().size() == 1);

  const auto opened_before = logs.open(path, 5000);
  logs.write("data/day_0", criteo_lines(7, 600));
  CHECK_FAILS(DataError, "has changed since it was indexed", every_sample(*opened_before));
  CHECK(ids_of(every_sample(*logs.open(path, 5000)), "cat_0") == ids_from(7, 600));
  REQUIRE(logs.indexes().size() == 1);

  const fs::path index = logs.indexes().front();
  std::string flipped = detail::read_file(index, 1 << 20);
  flipped[24] ^= 1;
  for (const std::string& damaged : {flipped, flipped.substr(0, 100), std::string()}) {
    detail::write_file(index, damaged);
    CHECK(logs.open(path, 5000)->size() == 600);
  }
  CHECK_FAILS(DataError, "set cache_dir",
              Criteo::make({.files = {.data_root = {path}}, .indexing = {.cache_dir = path}}));
}

TEST_CASE("criteo refuses a model whose features it lacks") {
  const Logs logs;
  const auto data = logs.open(logs.write("log", criteo_lines(0, 3)));
  CHECK_NOTHROW(data->use_features({.dense = 13, .ids = {{"cat_3"}}, .tasks = {"click"}}));
  CHECK_FAILS(ConfigError, "gives 13 dense features, but the model takes 4",
              data->use_features({.dense = 4}));
  CHECK_FAILS(ConfigError, "the model's table 'user'", data->use_features({.ids = {{"user"}}}));
  CHECK_FAILS(ConfigError, "the model's tasks are", data->use_features({.tasks = {"a", "b"}}));
  CHECK_FAILS(ConfigError, "learns from edges",
              data->use_features({.relations = {{"a", "b", "c"}}}));
}

}  // namespace
}  // namespace composer::test::criteo_test
