#include <array>
#include <limits>

#include <composer/base/error.h>
#include <composer/sparse/keyed_jagged_tensor.h>
#include <composer/sparse/keyed_tensor.h>

#include <tests/sparse/values.h>

#include <tests/support/test.h>

namespace composer::test::keyed_test {
namespace {

using Keys = std::vector<std::string>;

KeyedJaggedTensor recorded_features(const std::string& name) {
  return {{"a", "b", "c"},
          recorded(name + ".values"),
          recorded(name + ".lengths"),
          recorded(name + ".weights")};
}

void check_recorded(const KeyedJaggedTensor& ours, const std::string& name, const Keys& keys) {
  CAPTURE(name);
  CHECK(ours.keys() == keys);
  CHECK(ours.values().equal(recorded(name + ".values")));
  CHECK(ours.weights().equal(recorded(name + ".weights")));
  CHECK(ours.lengths().equal(recorded(name + ".lengths")));
  CHECK(ours.offsets().equal(recorded(name + ".offsets")));
  CHECK(ours.length_per_key() == integers(recorded(name + ".length_per_key")));
  CHECK(ours.offset_per_key() == integers(recorded(name + ".offset_per_key")));
}

TEST_CASE("a keyed jagged tensor permutes, splits and joins as TorchRec's does") {
  const KeyedJaggedTensor first = recorded_features("first");
  CHECK(first.stride() == 5);
  check_recorded(first, "first", {"a", "b", "c"});
  check_recorded(first.permute(Integers{2, 0, 2, 1}), "permuted", {"c", "a", "c", "b"});
  const auto parts = first.split(Integers{1, 2});
  check_recorded(parts.at(0), "head", {"a"});
  check_recorded(parts.at(1), "tail", {"b", "c"});
  CHECK(parts[1].values().is_alias_of(first.values()));
  check_recorded(KeyedJaggedTensor::concat(std::array{KeyedJaggedTensor(), parts[1], parts[0]}),
                 "rotated", {"b", "c", "a"});
  check_recorded(KeyedJaggedTensor::concat_samples(std::array{first, recorded_features("second")}),
                 "joined", {"a", "b", "c"});
}

TEST_CASE("a key's rows are views, with offsets from 0") {
  const KeyedJaggedTensor first = recorded_features("first");
  CHECK(first["b"].values().equal(recorded("b.values")));
  CHECK(first["b"].offsets().equal(recorded("b.offsets")));
  CHECK(first["b"].values().is_alias_of(first.values()));
  CHECK(first["b"].weights().equal(recorded("b.weights")));

  const auto again = KeyedJaggedTensor::from_jt_dict(first.to_dict());
  CHECK(again.keys() == first.keys());
  CHECK(again.values().equal(first.values()));
  CHECK(again.lengths().equal(first.lengths()));
  CHECK(again.weights().equal(first.weights()));
}

TEST_CASE("a slice takes the same samples of every key") {
  const KeyedJaggedTensor joined = recorded_features("joined");
  check_recorded(joined.slice(0, 5), "first", joined.keys());
  check_recorded(joined.slice(5, 7), "second", joined.keys());
  const KeyedJaggedTensor none = joined.slice(7, 7);
  CHECK(none.stride() == 0);
  CHECK(none["c"].rows() == 0);
  CHECK(none.length_per_key() == Integers{0, 0, 0});
}

TEST_CASE("no keys make an empty tensor") {
  const KeyedJaggedTensor first = recorded_features("first");
  for (const KeyedJaggedTensor& empty :
       {KeyedJaggedTensor::from_dict({}), KeyedJaggedTensor::concat({}), first.permute({}),
        first.split(Integers{0, 3})[0], KeyedJaggedTensor().slice(0, 0)}) {
    CHECK(empty.keys().empty());
    CHECK(empty.stride() == 0);
    CHECK(empty.values().numel() == 0);
    CHECK(empty.lengths().numel() == 0);
    CHECK(empty.offset_per_key() == Integers{0});
  }
  CHECK(KeyedTensor::from_dict({}).values().numel() == 0);
}

TEST_CASE("values and weights move to a device, and the offsets stay") {
  const KeyedJaggedTensor moved = recorded_features("first").to(at::kMeta);
  CHECK(moved.values().is_meta());
  CHECK(moved.weights().is_meta());
  CHECK(moved.slice(1, 3).offsets().is_cpu());
}

TEST_CASE("parts of a keyed jagged tensor that do not fit are refused with their counts") {
  const at::Tensor three = longs({7, 8, 9});
  CHECK_FAILS(Error, "3 lengths for 2 keys",
              KeyedJaggedTensor({"a", "b"}, three, longs({1, 1, 1})));
  CHECK_FAILS(Error, "1 lengths for 0 keys", KeyedJaggedTensor({}, three, longs({3})));
  CHECK_FAILS(Error, "3 values, but its lengths add up to 2",
              KeyedJaggedTensor({"a"}, three, longs({1, 1})));
  CHECK_FAILS(Error, "3 values, but weights of [2]",
              KeyedJaggedTensor({"a"}, three, longs({3}), at::ones({2})));

  const KeyedJaggedTensor first = recorded_features("first");
  CHECK_FAILS(Error, "no feature 'z'; the keys are: a, b, c", first["z"]);
  CHECK_FAILS(Error, "key 3 of 3", first.permute(Integers{3}));
  CHECK_FAILS(Error, "3 keys into runs of [1, 1]", first.split(Integers{1, 1}));
  CHECK_FAILS(Error, "runs of [4, -1]", first.split(Integers{4, -1}));
  CHECK_FAILS(Error, "[2, 6) out of 5", first.slice(2, 6));
  const KeyedJaggedTensor shorter = recorded_features("second").permute(Integers{1});
  CHECK_FAILS(Error, "'b' has 2 samples and 'a' has 5",
              KeyedJaggedTensor::concat(std::array{first.permute(Integers{0}), shorter}));
  CHECK_FAILS(Error, "two parts have the key 'c'",
              KeyedJaggedTensor::concat(std::array{first, first.permute(Integers{2, 1, 0})}));
  CHECK_FAILS(Error, "use concat_samples", KeyedJaggedTensor::concat(std::array{first, first}));
  const auto join_to = [&](const KeyedJaggedTensor& other) {
    return KeyedJaggedTensor::concat_samples(std::array{first, other});
  };
  CHECK_FAILS(Error, "permute one of them", join_to(first.permute(Integers{1, 0, 2})));
  CHECK_FAILS(Error, "all or none", join_to({first.keys(), first.values(), first.lengths()}));
  CHECK_FAILS(Error, "integers to those of floats",
              join_to({first.keys(), first.weights(), first.lengths(), first.weights()}));
}

TEST_CASE("only a vector of integers selects samples") {
  const KeyedJaggedTensor first = recorded_features("first");
  for (const at::Tensor& indices :
       {at::ones({5}, at::kBool), at::full({2}, 1.5), at::ones({3, 1}, at::kLong)}) {
    CHECK_FAILS(Error, "samples are selected by a vector of integers", first.select(indices));
    CHECK_FAILS(Error, "rows are selected by a vector of integers", first["a"].select(indices));
  }
  CHECK_FAILS(Error, "row -1 out of 5", first["a"].select(longs({-1})));
  CHECK(first.select(longs({})).length_per_key() == Integers{0, 0, 0});
}

TEST_CASE("lengths whose sum wraps around to the number of values are refused") {
  constexpr int64_t most = std::numeric_limits<int64_t>::max();
  CHECK_FAILS(Error, "add up to more than", JaggedTensor(longs({7}), longs({most, most, 3})));
}

TEST_CASE("a dictionary that names a key twice is refused") {
  const Features<at::Tensor> twice{{"a", longs({1})}, {"a", longs({2})}};
  CHECK_FAILS(Error, "several features are named 'a'", KeyedJaggedTensor::from_dict(twice));
  CHECK_FAILS(Error, "several features are named 'a'", KeyedTensor::from_dict(twice));
}

TEST_CASE("keyed tensors regroup as TorchRec's do") {
  const std::array tensors{KeyedTensor({"a", "b"}, Integers{2, 1}, recorded("left")),
                           KeyedTensor({"c", "d"}, Integers{1, 3}, recorded("right"))};
  const auto groups = KeyedTensor::regroup(tensors, {{"d", "a"}, {"b", "c", "a"}});
  CHECK(groups.at(0).equal(recorded("group.0")));
  CHECK(groups.at(1).equal(recorded("group.1")));
  CHECK(KeyedTensor::regroup(tensors, {{"b", "b"}}).at(0).equal(tensors[0]["b"].repeat({1, 2})));
  CHECK_FAILS(Error, "the keys are: a, b, c, d", KeyedTensor::regroup(tensors, {{"e"}}));
  CHECK_FAILS(Error, "several features are named 'a'",
              KeyedTensor::regroup(std::array{tensors[0], tensors[0]}, {{"a"}}));
}

TEST_CASE("a keyed tensor puts features side by side") {
  const auto keyed =
      KeyedTensor::from_dict({{"z", longs({1, 2, 3, 4}).view({2, 2})}, {"a", longs({5, 6})}});
  CHECK(keyed.keys() == Keys{"z", "a"});
  CHECK(integers(keyed.values()) == Integers{1, 2, 5, 3, 4, 6});
  CHECK(keyed.length_per_key() == Integers{2, 1});
  CHECK(keyed.offset_per_key() == Integers{0, 2, 3});
  CHECK(keyed["a"].equal(longs({5, 6}).view({2, 1})));
  CHECK(keyed["a"].is_alias_of(keyed.values()));

  CHECK_FAILS(Error, "'b' has 1 samples and 'a' has 2",
              KeyedTensor::from_dict({{"a", longs({1, 2})}, {"b", longs({3})}}));
  CHECK_FAILS(Error, "'a' is [1, 1, 1]", KeyedTensor::from_dict({{"a", at::ones({1, 1, 1})}}));
  CHECK_FAILS(Error, "[samples, 2], but they are [2, 3]",
              KeyedTensor({"a"}, Integers{2}, keyed.values()));
  CHECK_FAILS(Error, "1 keys, but 2 lengths", KeyedTensor({"a"}, Integers{2, 1}, keyed.values()));
}

}  // namespace
}  // namespace composer::test::keyed_test
