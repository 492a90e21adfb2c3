#include <atomic>
#include <numeric>
#include <set>

#include <composer/base/error.h>
#include <composer/core/feature_layout.h>
#include <composer/data/detail/loader.h>
#include <composer/datasets/detail/recsys/block_dataset.h>
#include <composer/datasets/detail/recsys/block_source.h>

#include <tests/recommenders/record_data.h>

#include <tests/support/test.h>

namespace composer::test::block_dataset_test {
namespace {

/// Sample i has the `row` i, i mod 3 copies of i in its `bag`, and each id as its weight.
Batch samples_at(const Ids& rows) {
  const at::Tensor numbers = at::tensor(rows);
  const at::Tensor ids = at::cat({numbers, numbers.repeat_interleave(numbers % 3)});
  const at::Tensor lengths = at::cat({at::ones_like(numbers), numbers % 3});
  return {{"dense", at::stack({numbers, -numbers}, 1).to(at::kFloat)},
          {"sparse", KeyedJaggedTensor({"row", "bag"}, ids, lengths, ids.to(at::kFloat))}};
}

struct CountingSource : detail::BlockSource {
  Ids block_sizes() const override { return sizes; }
  Batch read(int64_t block) const override {
    ++reads;
    if (block == broken) throw DataError("block {} is broken", block);
    const int64_t first = std::reduce(sizes.begin(), sizes.begin() + block);
    return samples_at(ids_from(first, sizes[block]));
  }
  FeatureLayout layout() const override { return {.dense = 2, .ids = {{"row"}, {"bag"}}}; }
  void use_features(const FeatureLayout& /*needed*/) override {}

  Ids sizes;
  int64_t broken = -1;
  mutable std::atomic<int64_t> reads = 0;
};

struct Blocks {
  explicit Blocks(const Ids& sizes, const RecsysFiles& files = {}) {
    auto owned = std::make_unique<CountingSource>();
    source = owned.get();
    source->sizes = sizes;
    data = detail::block_dataset("blocks", std::move(owned), files, {});
  }

  CountingSource* source;
  std::shared_ptr<Dataset> data;
};

detail::LoaderOptions batches_of(int64_t size, int threads = 0) {
  return {.batch_size = size, .hparams = {.num_workers = threads}};
}

TEST_CASE("a batch gathers numbers, bags and weights from any blocks") {
  const Blocks blocks({3, 0, 5, 1, 4});
  for (const Ids& rows : {Ids{12, 0, 8, 3, 3, 7, 2}, Ids{9}}) {
    const Batch batch = blocks.data->batch(rows, RandomKey());
    const Batch expected = samples_at(rows);
    const KeyedJaggedTensor& sparse = batch.keyed_jagged("sparse");
    CHECK(batch["dense"].equal(expected["dense"]));
    CHECK(sparse.values().equal(expected.keyed_jagged("sparse").values()));
    CHECK(sparse.lengths().equal(expected.keyed_jagged("sparse").lengths()));
    CHECK(sparse.weights().equal(expected.keyed_jagged("sparse").weights()));
  }
  CHECK(blocks.data->batch({}, RandomKey()).keyed_jagged("sparse").stride() == 0);
  CHECK_FAILS(Error, "no sample 13", blocks.data->batch(Ids{13}, RandomKey()));
  CHECK(blocks.data->summary() ==
        "a recommender: 13 samples with 2 dense features and 2 id features");
}

TEST_CASE("offset and limit choose samples, which a shuffle then stays within") {
  const Ids sizes{10, 10, 10, 10, 10};
  const Blocks middle(sizes, {.offset = 13, .limit = 20, .shuffle_window = 2});
  CHECK(ids_of(every_sample(*middle.data), "row") == ids_from(13, 20));
  CHECK(sorted(epoch_ids(middle.data, "row", batches_of(6))) == ids_from(13, 20));
  CHECK(middle.source->reads == 3);
  CHECK(Blocks(sizes, {.offset = 45, .limit = 20}).data->size() == 5);
  CHECK_FAILS(ConfigError, "offset is 50, but the files hold only 50",
              Blocks(sizes, {.offset = 50}));
  CHECK_FAILS(DataError, "hold no samples", Blocks(Ids{0, 0}));
}

TEST_CASE("a shuffled epoch mixes a window at a time, and reads each block once") {
  const Blocks blocks(Ids(40, 25), {.shuffle_window = 4});
  const Ids order = epoch_ids(blocks.data, "row", batches_of(7));
  CHECK(sorted(order) == ids_from(0, 1000));
  CHECK(blocks.source->reads == 40);

  std::set<int64_t> first_window;
  int changes_of_block = 0;
  for (int i = 0; i < 100; ++i) {
    first_window.insert(order[i] / 25);
    changes_of_block += order[i] / 25 != order[i + 1] / 25 ? 1 : 0;
  }
  CHECK(first_window.size() == 4);
  CHECK(*first_window.rbegin() - *first_window.begin() > 3);
  // A fair shuffle of four blocks makes 76, give or take 4.
  CHECK(changes_of_block > 60);

  // No more than two windows were kept.
  CHECK(epoch_ids(blocks.data, "row", batches_of(7), {.epoch = 1}) != order);
  CHECK(blocks.source->reads >= 80 - 8);
}

TEST_CASE("the order depends on neither threads nor ranks, and resumes without rereading") {
  const auto open = [] { return Blocks(Ids(40, 25), {.shuffle_window = 4}); };
  const Ids order = epoch_ids(open().data, "row", batches_of(10));
  CHECK(epoch_ids(open().data, "row", batches_of(10, 4)) == order);

  detail::LoaderOptions second_rank = batches_of(10);
  second_rank.rank = 1;
  second_rank.ranks = 2;
  Ids second_halves;
  for (int i = 0; i < 1000; ++i) {
    if (i % 10 >= 5) second_halves.push_back(order[i]);
  }
  CHECK(epoch_ids(open().data, "row", second_rank) == second_halves);

  const Blocks resumed = open();
  CHECK(epoch_ids(resumed.data, "row", batches_of(10), {.batches = 85, .samples = 850}) ==
        Ids(order.begin() + 850, order.end()));
  CHECK(resumed.source->reads == 8);
}

TEST_CASE("a block that fails is read again, and so are all for another model") {
  const Blocks blocks({2, 2});
  blocks.source->broken = 1;
  CHECK_FAILS(DataError, "block 1 is broken", every_sample(*blocks.data));
  blocks.source->broken = -1;
  CHECK(every_sample(*blocks.data).samples() == 4);
  CHECK(blocks.source->reads == 3);
  for (int again = 0; again < 2; ++again) {
    blocks.data->use_features({.dense = 2});
    every_sample(*blocks.data);
    CHECK(blocks.source->reads == 5);
  }
}

}  // namespace
}  // namespace composer::test::block_dataset_test
