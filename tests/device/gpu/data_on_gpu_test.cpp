// Pools and real samples that lie on the GPU.
#include <atomic>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/core/feature_layout.h>
#include <composer/data/detail/feed.h>
#include <composer/data/detail/loader.h>
#include <composer/kernels/detail/streams.h>

#include <tests/device/simulator/simulator.h>
#include <tests/device/test_device.h>
#include <tests/support/needs.h>

namespace composer::test::data_on_gpu_test {
namespace {

using doctest::Contains;

RunHparams run_on(std::string_view data, std::string_view keys = "") {
  const std::string yaml = fmt::format(
      "model: mlp\ntrain_dataset: {{{}}}\nmax_duration: 2ep\ntrain_batch_size: 4\nseed: 3\n{}",
      data, keys);
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

struct JustData {
  Choice<Dataset> data;

  void describe(Schema& s) { s.field("data", data, "The dataset"); }
};

std::shared_ptr<Dataset> open(std::string_view data) {
  test_device();
  const std::shared_ptr<Dataset> dataset =
      load<JustData>(builtin_registry(), {.text = fmt::format("data: {{{}}}", data)})
          .hparams.data.build({.seed = 3});
  const std::vector<IdFeature> ids{{.name = "user", .rows = 50}, {.name = "item", .rows = 9}};
  if (data.starts_with("parquet_edges")) {
    dataset->use_features({.ids = ids, .relations = {{"likes", "user", "item"}}});
  }
  if (data.starts_with("parquet_features")) {
    dataset->use_features({.dense = 3, .ids = ids, .tasks = {"click"}});
  }
  return dataset;
}

/// The second rank's part of two epochs, of which the second is resumed after its first batch.
std::vector<Batch> read(const std::shared_ptr<Dataset>& data, at::Device device) {
  detail::Loader loader(
      data, {.batch_size = 6, .key = RandomKey(9), .device = device, .rank = 1, .ranks = 2});
  detail::Feed feed(loader, device);
  std::vector<Batch> batches;
  for (const detail::Cursor& start :
       {detail::Cursor{}, detail::Cursor{.epoch = 1, .batches = 1, .samples = 6}}) {
    for (feed.seek(start); !feed.exhausted();) batches.push_back(feed.next());
  }
  return batches;
}

void check_same(const std::vector<Batch>& actual, const std::vector<Batch>& expected) {
  REQUIRE(!expected.empty());
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    REQUIRE(actual[i].fields().size() == expected[i].fields().size());
    for (int field = 0; field < std::ssize(actual[i].fields()); ++field) {
      const Batch::Field& own = actual[i].fields()[field];
      const Batch::Field& wanted = expected[i].fields()[field];
      CHECK(own.name == wanted.name);
      CHECK(detail::data_of(own.value).device() == test_device());
      CHECK(detail::data_of(own.value).strides() == detail::data_of(wanted.value).strides());
      CHECK(detail::data_of(own.value).cpu().equal(detail::data_of(wanted.value)));
      if (!detail::is_jagged(own.value)) continue;
      CHECK(
          actual[i].keyed_jagged(field).offsets().equal(expected[i].keyed_jagged(field).offsets()));
    }
  }
}

/// Calls `check` with each kind of pool, on the GPU and on the CPU.
void for_each_pool(const std::function<void(const std::string&, const std::string&)>& check) {
  const std::string twin = "use_synthetic: true, synthetic_num_unique_samples: 7, synthetic_device";
  const std::string images =
      "synthetic: {total_dataset_size: 40, data_shape: [3, 4, 5], num_classes: 3, "
      "num_unique_samples_to_create: 7, memory_format: channels_last, ";
  const std::string text =
      "lm: {split: train, max_seq_length: 5, use_masked_lm: true, holdout: 40, use_holdout: true, ";
  const std::string examples =
      "parquet_features: {limit: 40, ids: [user, item], labels: [click], "
      "synthetic_features: [{name: item, bag_length: [0, 4]}], ";
  for (const std::string& pool :
       {images + "device", images + "shuffle: false, drop_last: false, device", text + twin,
        examples + twin, "parquet_edges: {limit: 40, " + twin}) {
    CAPTURE(pool);
    check(pool + ": cuda}", pool + ": cpu}");
  }
}

struct SmallFiles {
  SmallFiles() {
    RandomStream random{RandomKey(1)};
    const auto bytes = [&](int count, int bound) {
      std::string drawn(count, '\0');
      for (char& byte : drawn) byte = static_cast<char>(random.below(bound));
      return drawn;
    };
    using namespace std::string_literals;
    detail::write_file(folder / "train-images-idx3-ubyte",
                       "\0\0\x08\x03\0\0\0\x28\0\0\0\x1c\0\0\0\x1c"s + bytes(40 * 28 * 28, 256));
    detail::write_file(folder / "train-labels-idx1-ubyte",
                       "\0\0\x08\x01\0\0\0\x28"s + bytes(40, 10));
    for (int file = 1; file <= 5; ++file) {
      std::string records;
      for (int i = 0; i < 4; ++i) records.append(bytes(1, 10)).append(bytes(3 * 32 * 32, 256));
      detail::write_file(folder / fmt::format("data_batch_{}.bin", file), records);
    }
    write_safetensors(folder / "arrays",
                      {{"x", at::arange(60.0).view({20, 3})}, {"y", at::arange(20) % 3}});
    std::string table = "a,b\n";
    for (int row = 0; row < 20; ++row) table += fmt::format("{},{}\n", row, row % 2);
    detail::write_file(folder / "table.csv", table);
  }

  /// `@` stands for the folder.
  std::string data(std::string start, bool keep_on_gpu) const {
    start.replace(start.find('@'), 1, folder.path().string());
    return fmt::format("{}, keep_on_gpu: {}}}", start, keep_on_gpu);
  }

  static constexpr const char* mnist = "mnist: {datadir: @, download: false";
  static constexpr const char* cifar = "cifar10: {datadir: @, download: false";
  TemporaryFolder folder;
};

}  // namespace

TEST_CASE("a pool on the GPU gives the batches of one on the CPU") {
  for_each_pool([](const std::string& on_gpu, const std::string& on_cpu) {
    const auto pool = open(on_gpu);
    check_same(read(pool, test_device()), read(open(on_cpu), at::kCPU));
    const std::vector<int64_t> by_hand{39, 2, 2, 11};
    check_same({pool->batch(by_hand, RandomKey())}, {open(on_cpu)->batch(by_hand, RandomKey())});
  });
}

TEST_CASE("a pool on the GPU needs no copy from the host, and no wait" *
          doctest::skip(!simulator::is_installed())) {
  for_each_pool([](const std::string& on_gpu, const std::string& /*on_cpu*/) {
    const auto pool = open(on_gpu);
    // Some are made when they are first read.
    pool->batch(std::vector<int64_t>{0}, RandomKey());
    const simulator::Counts before = simulator::counts();
    CHECK(!read(pool, test_device()).empty());
    CHECK((simulator::counts() - before).uploads == 0);
    CHECK((simulator::counts() - before).waits == 0);
  });
}

TEST_CASE("a batch of a pool is one launch for each field, by the thread that asks for it" *
          doctest::skip(!simulator::is_installed())) {
  const auto pool = open(
      "synthetic: {total_dataset_size: 999, data_shape: [1, 4, 4], num_classes: 3, device: cuda}");
  detail::Loader loader(pool,
                        {.batch_size = 8, .device = test_device(), .hparams = {.num_workers = 2}});
  loader.seek({});
  loader.next();
  for (int i = 0; i < 20; ++i) {
    const simulator::Counts before = simulator::counts();
    loader.next();
    CHECK((simulator::counts() - before).launches == 2);
  }
}

TEST_CASE("an epoch that is too long to order on the GPU has the same batches") {
  const auto first_batch = [](std::string_view pool, at::Device device) {
    detail::Loader loader(
        open(fmt::format("synthetic: {{total_dataset_size: 1000000000000, data_shape: [2], "
                         "num_classes: 3, device: {}}}",
                         pool)),
        {.batch_size = 8, .device = device});
    loader.seek({});
    return std::vector{loader.next()};
  };
  check_same(first_batch("cuda", test_device()), first_batch("cpu", at::kCPU));
}

TEST_CASE("loader threads work on the stream of the thread that trains") {
  const auto pool =
      open("synthetic: {total_dataset_size: 40, data_shape: [2], num_classes: 3, device: cuda}");
  const c10::Stream stream = detail::new_stream(test_device());
  std::atomic<int> on_stream = 0;
  pool->add_transform([&](const at::Tensor& input, RandomStream& /*random*/) {
    if (detail::current_stream(stream.device()) == stream) ++on_stream;
    return input;
  });
  detail::detour(stream, [&] {
    detail::Loader loader(pool,
                          {.batch_size = 8, .device = test_device(), .hparams = {.timeout = 60}});
    for (loader.seek({}); !loader.exhausted();) loader.next()[0].sum();
  });
  CHECK(on_stream.load() == 40);
}

TEST_CASE_FIXTURE(SmallFiles, "keep_on_gpu changes no batch, and the host does not wait for one") {
  std::vector<std::string> starts{mnist,
                                  mnist + std::string(", max_shift: 27"),
                                  mnist + std::string(", flip: true"),
                                  cifar,
                                  cifar + std::string(", holdout: 12, use_holdout: true"),
                                  "arrays: {path: @/arrays, inputs: x, targets: y"};
  // The bundle for a machine with no network has no Arrow.
  if (needs_tables().is_present) starts.emplace_back("table: {path: @/table.csv, target: b");
  for (const std::string& start : starts) {
    CAPTURE(start);
    const auto resident = open(data(start, true));
    CHECK(resident->batch(std::vector<int64_t>{0}, RandomKey())[0].device() == test_device());
    CHECK_THROWS_WITH_AS(resident->batch(std::vector<int64_t>{40}, RandomKey()),
                         Contains("no sample 40"), Error);

    const simulator::Counts before = simulator::counts();
    const std::vector<Batch> batches = read(resident, test_device());
    const simulator::Counts cost = simulator::counts() - before;
    CHECK(cost.waits == 0);
    CHECK(cost.pageable_uploads == 0);
    CHECK(cost.uploads <= std::ssize(batches));
    check_same(batches, read(open(data(start, false)), at::kCPU));
  }
}

TEST_CASE_FIXTURE(SmallFiles,
                  "an algorithm's transform of samples is the same, and tells its cost") {
  const auto weights = [&](bool keep_on_gpu) {
    const std::filesystem::path log = folder / fmt::format("{}.log", keep_on_gpu);
    RunHparams run = run_on(
        data(cifar, keep_on_gpu),
        fmt::format("algorithms: [randaugment]\nloggers: [file: {{filename: {}}}]", log.string()));
    run.output_dir = folder.path();
    const at::Tensor trained = trained_weights(on_test_device(run)).cpu();
    CHECK((detail::read_file(log, 1 << 20).find("randaugment changes each sample on the CPU") !=
           std::string::npos) == keep_on_gpu);
    return trained;
  };
  CHECK(weights(true).equal(weights(false)));
}

TEST_CASE_FIXTURE(SmallFiles, "samples that do not fit on the GPU are refused" *
                                  doctest::skip(!simulator::is_installed())) {
  const int64_t capacity = simulator::set_capacity(1000);
  CHECK_THROWS_WITH_AS(open(data(mnist, true)), Contains("remove keep_on_gpu"), OutOfMemoryError);
  simulator::set_capacity(capacity);
}

}  // namespace composer::test::data_on_gpu_test
