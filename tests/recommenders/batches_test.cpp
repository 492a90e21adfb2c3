#include <array>

#include <composer/data/tensor_dataset.h>

#include <tests/recommenders/bag_model.h>

#include <tests/support/test.h>

namespace composer::test::batches_test {
namespace {

at::Tensor longs(const std::vector<int64_t>& values) { return at::tensor(values); }

/// `a` is {10, 11}, {}, {12}, and `b` {20}, {21}, {22, 23, 24}. Each weight is its id's half.
Batch three_samples() {
  const at::Tensor ids = longs({10, 11, 12, 20, 21, 22, 23, 24});
  return {{"sparse", KeyedJaggedTensor({"a", "b"}, ids, longs({2, 0, 1, 1, 1, 3}), ids / 2)},
          {"dense", KeyedTensor::from_dict({{"x", longs({1, 2, 3})}, {"y", longs({4, 5, 6})}})}};
}

TEST_CASE("a batch slices keyed fields within every key, up to its end") {
  const Batch part = three_samples().slice(1, 5);
  CHECK(part.samples() == 2);
  CHECK(part.keyed_jagged("sparse").values().equal(longs({12, 21, 22, 23, 24})));
  CHECK(part.keyed_jagged("sparse").lengths().equal(longs({0, 1, 1, 3})));
  CHECK(part.keyed("dense")["y"].flatten().equal(longs({5, 6})));
  CHECK_FAILS(Error, "read it with keyed_jagged()", part["sparse"]);
}

TEST_CASE("a batch picks samples of keyed fields, with their weights") {
  const Batch picked = three_samples().select(longs({2, 0, 2}));
  const KeyedJaggedTensor& sparse = picked.keyed_jagged("sparse");
  CHECK(sparse.values().equal(longs({12, 10, 11, 12, 22, 23, 24, 20, 22, 23, 24})));
  CHECK(sparse.lengths().equal(longs({1, 2, 1, 3, 1, 3})));
  CHECK(sparse.weights().equal(sparse.values() / 2));
  CHECK(picked.keyed("dense")["x"].flatten().equal(longs({3, 1, 3})));
  CHECK_FAILS(Error, "sample 3 out of 3", three_samples().select(longs({3})));
}

TEST_CASE("a batch moves ids and weights, and leaves the offsets on the CPU") {
  const Batch moved = three_samples().to(at::kMeta);
  CHECK(moved.keyed_jagged("sparse").values().is_meta());
  CHECK(moved.keyed_jagged("sparse").weights().is_meta());
  CHECK(moved.keyed_jagged("sparse").offsets().is_cpu());
  CHECK(moved.keyed("dense").values().is_meta());
}

TEST_CASE("empty dictionaries of features go with any number of samples") {
  const Batch batch{{"sparse", KeyedJaggedTensor::from_dict({})},
                    {"dense", KeyedTensor::from_dict({})},
                    {"labels", longs({7, 8, 9})}};
  CHECK(batch.samples() == 3);
  CHECK(batch.slice(1, 3)["labels"].equal(longs({8, 9})));
  CHECK(batch.select(longs({2}))["labels"].equal(longs({9})));
  CHECK(batch.slice(1, 3).keyed_jagged("sparse").keys().empty());
  CHECK_FAILS(Error, "'a' has 1 rows and 'b' has 2",
              Batch({{"none", KeyedJaggedTensor()}, {"a", longs({1})}, {"b", longs({1, 2})}}));
}

TEST_CASE("a dataset in memory serves keyed fields apart from the graph that made them") {
  const at::Tensor numbers = at::ones({2}).requires_grad_() * 2;
  const TensorDataset data(
      {{"dense", KeyedTensor::from_dict({{"x", numbers}})},
       {"sparse", KeyedJaggedTensor({"a"}, longs({4, 5}), longs({0, 2}), numbers)}});
  const Batch batch = data.batch(std::array<int64_t, 1>{1}, RandomKey(0));
  CHECK(batch.keyed_jagged("sparse").values().equal(longs({4, 5})));
  CHECK_FALSE(batch.keyed_jagged("sparse").weights().requires_grad());
  CHECK_FALSE(batch.keyed("dense").values().requires_grad());
}

}  // namespace
}  // namespace composer::test::batches_test
