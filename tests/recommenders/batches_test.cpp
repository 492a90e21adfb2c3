#include <tests/recommenders/bag_model.h>

#include <tests/support/test.h>

namespace composer::test {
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

}  // namespace
}  // namespace composer::test
