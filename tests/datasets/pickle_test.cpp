#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <composer/base/detail/pickle.h>
#include <composer/base/error.h>

#include <tests/datasets/helpers.h>

#include <tests/support/test.h>

namespace composer::test::pickle_test {

using namespace std::string_literals;
using Kind = detail::PickleValue::Kind;
using Integers = std::vector<int64_t>;

namespace {

Integers integers_of(const detail::PickleValue* sequence) {
  Integers integers;
  for (const detail::PickleValue* item : sequence->items) integers.push_back(item->integer);
  return integers;
}

Kind kind_made_by(const std::string& opcodes) {
  return detail::Pickle("\x80\x02" + opcodes + ".", "file").root().kind;
}

}  // namespace

TEST_CASE("a pickle gives the values that Python saved") {
  for (const auto* name : {"values_protocol2", "values_protocol5"}) {
    const detail::Pickle pickle(recorded_pickle(name), name);
    const detail::PickleValue& root = pickle.root();
    CHECK(root.kind == Kind::dict);
    CHECK(root.find("absent") == nullptr);
    CHECK(root.find("none")->kind == Kind::none);
    CHECK(root.find("true")->kind == Kind::boolean);
    CHECK(root.find("true")->integer == 1);
    CHECK(integers_of(root.find("integers")) ==
          Integers{0, 255, 65535, -1, int64_t{1} << 31, std::numeric_limits<int64_t>::min()});
    CHECK(root.find("real")->real == -0.375);
    CHECK(root.find("string")->kind == Kind::string);
    CHECK(root.find("string")->text == "naïve");
    CHECK(root.find("bytes")->kind == Kind::bytes);
    CHECK(root.find("bytes")->text == "\x00\x80\xff"s);
    CHECK(root.find("no_bytes")->kind == Kind::bytes);
    Integers expected;
    for (const detail::PickleValue* tuple : root.find("tuples")->items) {
      CHECK(integers_of(tuple) == expected);
      expected.push_back(std::ssize(expected) + 1);
    }
    CHECK(expected.size() == 5);
    CHECK(integers_of(root.find("shared")->items[1]) == Integers{1, 2});
    CHECK(root.find("ordered")->is_call("collections.OrderedDict", 0));
    CHECK(root.find("ordered")->find("b")->integer == 2);
  }
  const detail::Pickle recent(recorded_pickle("values_protocol5"), "file");
  CHECK(integers_of(recent.root().find("set")) == Integers{7});
}

TEST_CASE("calls and persistent ids, as in torch.save, are recorded and not run") {
  const detail::Pickle pickle(recorded_pickle("state_dict"), "file");
  const detail::PickleValue& weight = *pickle.root().find("weight");
  REQUIRE(weight.is_call("torch._utils._rebuild_tensor_v2", 6));
  const detail::PickleValue& storage = *weight.arguments->items[0];
  REQUIRE(storage.kind == Kind::persistent);
  CHECK(storage.arguments->items[1]->text == "torch.FloatStorage");
  CHECK(integers_of(weight.arguments->items[2]) == Integers{2, 3});
  CHECK(pickle.root().state->find("_metadata") != nullptr);
}

TEST_CASE("a malformed pickle is refused with its name, the place and the reason") {
  CHECK_FAILS(DataError, "pickle file at byte 3: an opcode lacks its operands", kind_made_by(""));
  CHECK_FAILS(DataError, "protocols 2 to 5", detail::Pickle("(lp0\n.", "file"));
  CHECK_FAILS(DataError, "protocol is 6", detail::Pickle("\x80\x06N.", "file"));
  CHECK_FAILS(DataError, "opcode 0xff", kind_made_by("\xff"));
  CHECK_FAILS(DataError, "truncated", kind_made_by("\x8e" + std::string(8, '\xff')));
  CHECK_FAILS(DataError, "truncated", kind_made_by("cmodule"));
  CHECK_FAILS(DataError, "has not stored", kind_made_by("h\x05"));
  CHECK_FAILS(DataError, "lacks its mark", kind_made_by("]e"));
  CHECK_FAILS(DataError, "wrong operand", kind_made_by("NNa"));
  CHECK_FAILS(DataError, "no value", kind_made_by("}(Nu"));
}

TEST_CASE("an integer of more than 64 bits is not mistaken for a smaller one") {
  CHECK(kind_made_by("\x8a\x08" + std::string(8, 'x')) == Kind::integer);
  CHECK(kind_made_by("\x8a\x09" + std::string(9, 'x')) == Kind::object);
}

TEST_CASE("a pickle's depth and size are limited") {
  CHECK(kind_made_by("N" + std::string(99, '\x85')) == Kind::tuple);
  CHECK_FAILS(DataError, "more than 100 deep", kind_made_by("N" + std::string(100, '\x85')));
  CHECK_FAILS(DataError, "contains itself", kind_made_by("]q\1h\1a"));
  CHECK_FAILS(DataError, "2000000 opcodes", kind_made_by(std::string(2'000'000, '(')));

  std::string doubling = "N";
  for (int i = 0; i < 60; ++i) doubling += "q\1h\1\x86";
  CHECK_FAILS(DataError, "2000000 values", kind_made_by(doubling));

  std::string long_names = "X\0\0\1\0"s + std::string(1 << 16, 'a') + "q\1";
  for (int i = 0; i < 200; ++i) long_names += "h\1h\1\x93";
  CHECK_FAILS(DataError, "too much text", kind_made_by(long_names));
}

TEST_CASE("mutated pickles are read or refused") {
  for (const auto* name : {"values_protocol2", "values_protocol5", "state_dict"}) {
    const std::string bytes = recorded_pickle(name);
    int refused = 0;
    for (int seed = 0; seed < 5000; ++seed) {
      try {
        const detail::Pickle pickle(mutated(bytes, seed), name);
      } catch (const DataError&) {
        ++refused;
      }
    }
    CHECK(refused > 2500);
    CHECK(refused < 5000);
  }
}

}  // namespace composer::test::pickle_test
