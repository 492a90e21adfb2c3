#include <composer/base/error.h>
#include <composer/sparse/conversions.h>
#include <composer/sparse/keyed_jagged_tensor.h>

#include <tests/sparse/values.h>

#include <tests/support/test.h>

namespace composer::test::conversions_test {
namespace {

/// Of `samples` × 3.
at::Tensor coo(const Integers& rows, const Integers& columns, const Integers& ids,
               int64_t samples) {
  return at::_sparse_coo_tensor_unsafe(at::stack({longs(rows), longs(columns)}), longs(ids),
                                       {samples, 3}, at::dtype(at::kLong).layout(at::kSparse));
}

Integers lengths(const JaggedTensor& jagged) { return integers(jagged.offsets().diff()); }

TEST_CASE("rows are padded and cut as TorchRec's are") {
  const JaggedTensor vectors(recorded("vectors"), recorded("b.offsets").diff());
  CHECK(to_padded_dense(vectors).equal(recorded("vectors.padded")));
  CHECK(to_padded_dense(vectors, 2, -1).equal(recorded("vectors.cut")));
  CHECK(to_padded_dense(vectors, 5, 0.5).equal(recorded("vectors.long")));
  CHECK(to_padded_dense(vectors.slice(0, 0)).sizes().vec() == Integers{0, 0, 2});
  CHECK_FAILS(Error, "a length of -1", to_padded_dense(vectors, -1));
}

TEST_CASE("a list of rows goes there and back") {
  const std::vector rows{longs({10, 11}), longs({}), longs({(int64_t{1} << 60) + 1})};
  const JaggedTensor jagged = from_rows(rows);
  CHECK(lengths(jagged) == Integers{2, 0, 1});
  CHECK(integers(to_padded_dense(jagged)) == Integers{10, 11, 0, 0, (int64_t{1} << 60) + 1, 0});
  const auto again = to_rows(jagged);
  REQUIRE(again.size() == 3);
  for (size_t i = 0; i < rows.size(); ++i) CHECK(again[i].equal(rows[i]));
  CHECK(to_rows(from_rows({})).empty());
  CHECK_FAILS(Error, "row 1 is [1] of Float", from_rows(std::vector{rows[0], at::ones({1})}));
}

TEST_CASE("each row of a dense tensor is one value") {
  const at::Tensor dense = at::rand({3, 2});
  CHECK(to_jagged(dense).values().is_same(dense));
  CHECK(lengths(to_jagged(dense)) == Integers{1, 1, 1});
  CHECK_FAILS(Error, "a scalar has no rows", to_jagged(at::ones({})));
}

TEST_CASE("a sparse tensor keeps its empty rows, and every id in the order of its coordinates") {
  const JaggedTensor jagged = to_jagged(coo({2, 0, 0, 0}, {0, 2, 1, 2}, {9, 6, 7, 5}, 4));
  CHECK(integers(jagged.values()) == Integers{7, 6, 5, 9});
  CHECK(lengths(jagged) == Integers{3, 0, 1, 0});
  CHECK(lengths(to_jagged(coo({}, {}, {}, 4))) == Integers{0, 0, 0, 0});
  CHECK(to_jagged(coo({}, {}, {}, 0)).rows() == 0);
  CHECK_FAILS(Error, "of 2 rows has an entry in row 2", to_jagged(coo({2}, {0}, {9}, 2)));

  const JaggedTensor vectors = to_jagged(longs({0, 0, 1, 2, 0, 0}).view({3, 2}).to_sparse(1));
  CHECK(vectors.values().equal(longs({1, 2}).view({1, 2})));
  CHECK(lengths(vectors) == Integers{0, 1, 0});
}

TEST_CASE("a sparse tensor's entries get their gradients, in whatever order they came") {
  const at::Tensor values = at::tensor({1.F, 2.F, 3.F}).requires_grad_();
  const auto in_rows = [&](const Integers& rows) {
    return to_jagged(at::sparse_coo_tensor(longs(rows).unsqueeze(0), values, {4}));
  };
  in_rows({2, 0, 1}).values().dot(at::tensor({10.F, 20.F, 30.F})).backward();
  CHECK(integers(values.grad()) == Integers{30, 10, 20});
  CHECK_FAILS(Error, "several entries at one coordinate", in_rows({2, 0, 2}));
}

TEST_CASE("a dictionary keeps each key's samples in line") {
  const auto features = KeyedJaggedTensor::from_dict(
      {{"z", coo({0}, {1}, {16'777'217}, 3)}, {"a", longs({4, 5, 6}).to(at::kInt).view({3, 1})}});
  CHECK(features.keys() == std::vector<std::string>{"z", "a"});
  CHECK(features.values().equal(longs({16'777'217, 4, 5, 6})));
  CHECK(integers(features.lengths()) == Integers{1, 0, 0, 1, 1, 1});

  const auto single = KeyedJaggedTensor::from_dict({{"a", longs({7})}, {"b", coo({}, {}, {}, 1)}});
  CHECK(single.stride() == 1);
  CHECK(single.values().equal(longs({7})));
  CHECK(integers(single.lengths()) == Integers{1, 0});
}

TEST_CASE("a dictionary whose features do not fit together is refused by key") {
  const auto with = [](const at::Tensor& other) {
    return KeyedJaggedTensor::from_dict({{"a", longs({1, 2})}, {"b", other}});
  };
  CHECK_FAILS(Error, "'b' has 4 samples and 'a' has 2", with(longs({1, 2, 3, 4})));
  CHECK_FAILS(Error, "'b' holds Float and 'a' holds Long", with(at::ones({2})));
  CHECK_FAILS(Error, "'b' has the shape [3]", with(at::ones({2, 3}, at::kLong)));
  CHECK_FAILS(Error, "the feature 'b': a scalar", with(at::ones({})));
}

}  // namespace
}  // namespace composer::test::conversions_test
