#include <bit>
#include <cmath>

#include <crc32c/crc32c.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/datasets/tfrecord.h>

#include <tests/recommenders/record_data.h>

#include <tests/support/test.h>

namespace composer::test::tfrecord_test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

const fs::path recorded = "tests/recommenders/tfrecords";

struct Shards : TemporaryFolder {
  TfRecordHparams keys(const fs::path& file = recorded / "examples.tfrecord") const {
    return {.files = {.data_root = {file}},
            .schema = recorded / "schema.json",
            .dense = {"continuous", "counts"},
            .binary = {"flags"},
            .ids = {"user", "history", "words"},
            .labels = {"like", "click"},
            .weights = "weight",
            .indexing = {.block_size = {1000}, .cache_dir = path() / "cache"}};
  }
  Batch read(std::string_view bytes) const {
    return every_sample(*TfRecord::make(keys(write(fmt::format("{}.tfrecord", ++files), bytes))));
  }

  mutable int files = 0;
};

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string with_checksum(const std::string& bytes) {
  return bytes + bytes_of(std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8U);
}

std::string record_of(const std::string& example) {
  return with_checksum(bytes_of<uint64_t>(example.size())) + with_checksum(example);
}

/// A length-prefixed field of a message.
std::string field(int number, const std::string& value) {
  std::string bytes(1, static_cast<char>((number * 8) + 2));
  size_t size = value.size();
  for (; size >= 128; size >>= 7) bytes += static_cast<char>(size | 128);
  return bytes + static_cast<char>(size) + value;
}

std::string entry(const std::string& name, const std::string& feature) {
  return field(1, field(1, name) + field(2, feature));
}

std::string floats(const std::string& packed) { return field(2, field(1, packed)); }
std::string integers(const std::string& packed) { return field(3, field(1, packed)); }

TEST_CASE("tfrecord gives what TensorFlow parses, from plain, gzip and zlib files") {
  const auto parsed = nlohmann::json::parse(detail::read_file(recorded / "parsed.json", 1 << 20));
  const auto matrix = [&](std::initializer_list<const char*> names) {
    std::vector<float> numbers;
    for (int row = 0; row < 12; ++row) {
      for (const char* name : names) {
        for (const auto& number : parsed[name][row]) numbers.push_back(number.get<float>());
      }
    }
    return at::tensor(numbers).view({12, -1});
  };
  const Shards shards;
  for (const char* file : {"examples.tfrecord", "gzip.tfrecord", "zlib.tfrecord"}) {
    INFO(std::string(file));
    const Batch batch = every_sample(*TfRecord::make(shards.keys(recorded / file)));
    CHECK(batch["dense"].equal(matrix({"continuous", "counts"})));
    CHECK(batch["binary"].equal(matrix({"flags"})));
    CHECK(batch["labels"].equal(matrix({"like", "click"})));
    CHECK(batch["weights"].equal(matrix({"weight"}).flatten()));
    for (const char* name : {"user", "history", "words"}) {
      for (int row = 0; row < 12; ++row) {
        CHECK(ids_of(batch.slice(row, row + 1), name) == parsed[name][row].get<Ids>());
      }
    }
  }
}

TEST_CASE("tfrecord takes ids and labels from the model, and may have no labels") {
  const Shards shards;
  const FeatureLayout model{.dense = 5, .ids = {{"history"}, {"user"}}, .tasks = {"click"}};
  const auto batch_for_model = [&](const char* file) {
    TfRecordHparams keys = shards.keys(recorded / file);
    keys.ids = keys.labels = {};
    const auto data = TfRecord::make(keys);
    data->use_features(model);
    return every_sample(*data);
  };
  const Batch batch = batch_for_model("examples.tfrecord");
  CHECK(batch.keyed_jagged("sparse").keys() == std::vector<std::string>{"history", "user"});
  CHECK(batch["labels"].equal((at::arange(12) % 2).to(at::kFloat).view({12, 1})));
  CHECK(!batch_for_model("unlabelled.tfrecord").contains("labels"));

  // The schema lies among the shards.
  TfRecordHparams folder = shards.keys(recorded);
  folder.labels = {};
  CHECK(TfRecord::make(folder)->size() == 48);
}

TEST_CASE("a shard without labels is refused among those that write labels of 0") {
  const Shards shards;
  TfRecordHparams mixed = shards.keys(recorded / "unlabelled.tfrecord");
  mixed.files.data_root.push_back(recorded / "gzip.tfrecord");
  CHECK_FAILS(DataError, "unlabelled.tfrecord has none", TfRecord::make(mixed));
  std::ranges::reverse(mixed.files.data_root);
  CHECK_FAILS(DataError, "unlabelled.tfrecord has none", TfRecord::make(mixed));
  mixed.labels = {};
  CHECK_FAILS(DataError, "unlabelled.tfrecord has none",
              TfRecord::make(mixed)->use_features({.tasks = {"click"}}));
}

TEST_CASE("labels of 0 may be left out, wherever the positives lie") {
  const Shards shards;
  const std::string positive = record_of(field(1, entry("click", integers("\x01"))));
  const std::string stated_negative = record_of(field(1, entry("click", integers("\0"s))));
  std::string negatives;
  // Several blocks of them.
  for (int i = 0; i < 200; ++i) negatives += record_of("");
  const auto positives_in = [&](const std::vector<std::string>& files) {
    const std::string folder = std::to_string(++shards.files);
    for (size_t i = 0; i < files.size(); ++i)
      shards.write(fmt::format("{}/{}", folder, i), files[i]);
    const Batch batch = every_sample(*TfRecord::make(shards.keys(shards / folder)));
    return ids_in(batch["labels"].sum(1).nonzero());
  };
  CHECK(positives_in({negatives + positive}) == Ids{200});
  CHECK(positives_in({negatives, positive}) == Ids{200});
  CHECK(positives_in({positive, negatives}) == Ids{0});
  CHECK(positives_in({stated_negative, "", negatives + positive}) == Ids{201});
}

TEST_CASE("tfrecord's summary names the features that the first examples all lack") {
  const Shards shards;
  const auto summary = [&](const fs::path& file) {
    TfRecordHparams keys = shards.keys(file);
    keys.indexing.block_size = {100'000};
    return TfRecord::make(keys)->summary();
  };
  CHECK(summary(recorded / "examples.tfrecord").ends_with("the tasks like, click"));
  CHECK(summary(recorded / "unlabelled.tfrecord") ==
        doctest::Contains("no example up to record 12 has the schema's 'click', 'like', so"));
  const std::string misspelt = record_of(field(1, entry("Click", integers("\x01"))));
  CHECK(summary(shards.write("misspelt", misspelt)) ==
        doctest::Contains("'click', 'continuous', 'counts', 'flags', 'history' or 4 more"));
}

TEST_CASE("tfrecord reads every encoding that Protocol Buffers allows") {
  const std::string unknown = "\x28\x81\x01"s + '\x31' + "8 bytes." + '\x3d' + "four";
  const std::string unpacked = field(3, "\x08\x05"s + field(1, "\x06\x07") + "\x08\x08");
  const std::string single_float = field(2, "\x0d" + bytes_of(0.5F));
  const std::string name_last = field(1, field(2, single_float) + unknown + field(1, "weight"));
  const std::string example =
      field(1, entry("user", integers("\x01")) + unknown + entry("history", unknown + unpacked)) +
      unknown + field(1, entry("user", integers("\x02")) + name_last + entry("flags", ""));
  const Batch batch = Shards().read(record_of(example) + record_of(""));
  CHECK(ids_of(batch, "user") == Ids{2, 0});
  CHECK(ids_of(batch, "history") == Ids{5, 6, 7, 8});
  CHECK(batch["weights"].equal(at::tensor({0.5F, 1.0F})));
  CHECK(batch["binary"].equal(at::zeros({2, 2})));
}

TEST_CASE("a dense value that is not finite is 0") {
  const std::string numbers = bytes_of(NAN) + bytes_of(-2.5F) + bytes_of(-INFINITY);
  const Batch batch = Shards().read(record_of(field(1, entry("continuous", floats(numbers)))));
  CHECK(batch["dense"].equal(at::tensor({0.0F, -2.5F, 0.0F, 0.0F, 0.0F}).view({1, 5})));
}

TEST_CASE("a plain file whose first length looks like a compressed header is plain") {
  for (const size_t length : {0x8b1f, 0x9c78}) {
    const std::string example = field(9, std::string(length - 4, 'x'));
    REQUIRE(example.size() == length);
    CHECK(Shards().read(record_of(example)).samples() == 1);
  }
}

TEST_CASE("tfrecord names the record that is damaged, or that differs from the schema") {
  const Shards shards;
  const std::string good = record_of(field(1, entry("user", integers("\x07"))));
  const auto second = [&](const std::string& bytes) { return shards.read(good + bytes); };
  const auto flipped = [&](size_t at) {
    std::string bytes = good;
    bytes[at] ^= 1;
    return bytes;
  };
  CHECK_FAILS(DataError, "1.tfrecord, record 2: the record's checksum", second(flipped(15)));
  CHECK_FAILS(DataError, "record 2: the checksum of the record's length", second(flipped(1)));
  CHECK_FAILS(DataError, "record 2: the file ends within", second(good.substr(0, good.size() - 1)));
  CHECK_FAILS(DataError, "more than the limit", second(with_checksum(bytes_of(~uint64_t{0}))));
  CHECK_FAILS(DataError, "is no TFRecord file", shards.read("user,item\n1,2\n3,4\n"));
  CHECK_FAILS(DataError, "record 2: the record is no valid tf.Example",
              second(record_of("\x0a\x7f")));

  const auto with = [&](const char* name, const std::string& feature) {
    return second(record_of(field(1, entry(name, feature))));
  };
  CHECK_FAILS(DataError, "'user' has the dtype float_list, but the schema says int64_list",
              with("user", floats(bytes_of(1.0F))));
  CHECK_FAILS(DataError, "'counts' has the length 3, but the schema says 2",
              with("counts", integers("\1\2\3")));
  CHECK_FAILS(DataError, "no valid tf.Example", with("like", floats("odd")));
  CHECK_FAILS(DataError, "record 2: the binary feature 'flags' has the value 7",
              with("flags", integers("\1\7")));
  CHECK_FAILS(DataError, "the label 'like' is nan", with("like", floats(bytes_of(NAN))));
  CHECK_FAILS(DataError, "the weight 'weight' is -1", with("weight", floats(bytes_of(-1.0F))));
}

TEST_CASE("tfrecord checks its schema, and its keys against it") {
  const Shards shards;
  const auto with_schema = [&](std::string_view text) {
    TfRecordHparams keys{.files = shards.keys().files,
                         .schema = shards.write("schema.json", text),
                         .ids = {"user"},
                         .indexing = shards.keys().indexing};
    return TfRecord::make(keys);
  };
  const std::string user = R"({"feature_name": "user", "dtype": "int64_list", "length": 1})";
  CHECK(with_schema("\xef\xbb\xbf[" + user + "]")->size() == 12);
  CHECK_FAILS(DataError, "schema.json is not valid JSON", with_schema("[" + user));
  CHECK_FAILS(DataError, "lists no features", with_schema("{}"));
  CHECK_FAILS(DataError, "lists 'user' twice", with_schema("[" + user + "," + user + "]"));
  CHECK_FAILS(DataError, "entry 2 has no feature_name", with_schema("[" + user + ", 3]"));
  CHECK_FAILS(DataError, "the dtype of 'a' is 'int'",
              with_schema(R"([{"feature_name": "a", "dtype": "int", "length": 1}])"));
  CHECK_FAILS(DataError, "'a' needs a length",
              with_schema(R"([{"feature_name": "a", "dtype": "int64_list", "length": 1e30}])"));

  const auto with = [&](std::vector<std::string> TfRecordHparams::* key, const char* name) {
    TfRecordHparams keys = shards.keys();
    (keys.*key).emplace_back(name);
    return TfRecord::make(keys);
  };
  CHECK_FAILS(ConfigError, "did you mean 'history'", with(&TfRecordHparams::ids, "histroy"));
  CHECK_FAILS(ConfigError, "int64_list or bytes_list", with(&TfRecordHparams::ids, "continuous"));
  CHECK_FAILS(ConfigError, "of fixed length", with(&TfRecordHparams::dense, "history"));
  CHECK_FAILS(ConfigError, "of length 1", with(&TfRecordHparams::labels, "flags"));
  CHECK_FAILS(ConfigError, "names a feature twice", with(&TfRecordHparams::ids, "user"));
  CHECK_FAILS(ConfigError, "'like' is a feature too", with(&TfRecordHparams::dense, "like"));
  CHECK_FAILS(ConfigError, "'click' is a feature too", with(&TfRecordHparams::ids, "click"));
  CHECK_FAILS(ConfigError, "needs schema", TfRecord::make({.files = shards.keys().files}));
  CHECK_FAILS(ConfigError, "in the same order",
              TfRecord::make(shards.keys())->use_features({.tasks = {"click", "like"}}));
}

}  // namespace
}  // namespace composer::test::tfrecord_test
