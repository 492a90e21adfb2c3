#include <cstdint>
#include <string>
#include <string_view>

#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/checkpoint/detail/safetensors_format.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/test.h>

namespace composer::test::safetensors_test {
namespace {

/// Written by the safetensors package; see scripts/record/weights.py.
constexpr auto recorded = "tests/checkpoint/every_dtype.safetensors";
constexpr int64_t any_size = 1 << 20;

NamedTensors recorded_tensors() {
  const at::Tensor values = at::arange(6).reshape({2, 3});
  return {{"float64", values.to(at::kDouble)},
          {"float32", values.to(at::kFloat)},
          {"float16", values.to(at::kHalf)},
          {"bfloat16", values.to(at::kBFloat16)},
          {"float8_e4m3fn", values.to(at::kFloat8_e4m3fn)},
          {"float8_e5m2", values.to(at::kFloat8_e5m2)},
          {"complex64", values.to(at::kComplexFloat)},
          {"int64", values},
          {"int32", values.to(at::kInt)},
          {"int16", values.to(at::kShort)},
          {"int8", values.to(at::kChar)},
          {"uint64", values.to(at::kUInt64)},
          {"uint32", values.to(at::kUInt32)},
          {"uint16", values.to(at::kUInt16)},
          {"uint8", values.to(at::kByte)},
          {"bool", values.to(at::kBool)},
          {"empty", at::zeros({0, 4})},
          {R"(a "scalar", größe)", at::tensor(-2.5F).squeeze()}};
}

std::string length_of(uint64_t bytes) { return {reinterpret_cast<const char*>(&bytes), 8}; }

NamedTensors read_bytes(std::string_view bytes) {
  const TemporaryFolder folder;
  return read_safetensors(folder.write("w.safetensors", bytes));
}

NamedTensors read_header(const std::string& header, size_t data_bytes = 8) {
  return read_bytes(length_of(header.size()) + header + std::string(data_bytes, '\2'));
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, dtype, shape,
                     offsets);
}

NamedTensors read_entry(std::string_view dtype, std::string_view shape, std::string_view offsets,
                        size_t data_bytes = 8) {
  return read_header("{" + entry("w", dtype, shape, offsets) + "}", data_bytes);
}

}  // namespace

TEST_CASE("a file of the safetensors package reads as it was written") {
  const NamedTensors read = read_safetensors(recorded);
  const NamedTensors expected = recorded_tensors();
  REQUIRE(read.size() == expected.size());
  for (const auto& item : expected) {
    CAPTURE(item.first);
    const at::Tensor& tensor = read.at(item.first);
    CHECK(tensor.dtype() == item.second.dtype());
    CHECK(tensor.to(at::kComplexDouble).equal(item.second.to(at::kComplexDouble)));
  }
}

TEST_CASE("our file has the bytes that the safetensors package writes") {
  const TemporaryFolder folder;
  write_safetensors(folder / "w", recorded_tensors());
  CHECK(detail::read_file(folder / "w", any_size) == detail::read_file(recorded, any_size));
}

TEST_CASE("tensors of any layout keep their values") {
  const TemporaryFolder folder;
  const at::Tensor image = at::randn({2, 3, 4, 5});
  const NamedTensors tensors = {{"last", image.contiguous(at::MemoryFormat::ChannelsLast)},
                                {"strided", image.select(3, 1).transpose(0, 2)},
                                {"offset", image[1]},
                                {"expanded", at::randn({1}).expand({7})},
                                {"conjugate", at::randn({3}, at::kComplexFloat).conj()},
                                {"trained", at::randn({3}).requires_grad_()}};
  write_safetensors(folder / "w", tensors);
  const NamedTensors read = read_safetensors(folder / "w");
  for (const auto& [name, tensor] : tensors) CHECK(read.at(name).equal(tensor));

  write_safetensors(folder / "none", {});
  CHECK(read_safetensors(folder / "none").empty());
}

TEST_CASE("a tensor that cannot be written leaves the old file") {
  const TemporaryFolder folder;
  const auto path = folder.write("w", "old");
  const at::Tensor one = at::ones({1});
  const auto write = [&](const std::string& name, const at::Tensor& tensor) {
    write_safetensors(path, {{name, tensor}});
  };
  CHECK_FAILS(DataError, "cannot write 'a'", write("a", {}));
  CHECK_FAILS(DataError, "not dense", write("a", one.to_sparse()));
  CHECK_FAILS(DataError, "no dtype ComplexDouble", write("a", one.to(at::kComplexDouble)));
  CHECK_FAILS(DataError, "reserves", write("__metadata__", one));
  CHECK_FAILS(DataError, "not UTF-8", write("\xff", one));
  CHECK_FAILS(DataError, "limit",
              write(std::string(detail::max_safetensors_header_bytes, 'a'), one));
  CHECK(detail::read_file(path, any_size) == "old");
}

TEST_CASE("damage to the header is named") {
  CHECK_FAILS(DataError, "cannot read absent", read_safetensors("absent"));
  CHECK_FAILS(DataError, "w.safetensors is not a valid", read_bytes(""));
  CHECK_FAILS(DataError, "only 2 are left", read_bytes(length_of(UINT64_MAX) + "{}"));
  CHECK_FAILS(DataError, "the limit is",
              read_header(std::string(detail::max_safetensors_header_bytes + 1, ' ')));
  CHECK_FAILS(DataError, "not valid JSON after 'w'", read_header(R"({"w":)"));
  CHECK_FAILS(DataError, "not a JSON object", read_header("[]"));
  CHECK_FAILS(DataError, "'w' is nested", read_header(R"({"w":)" + std::string(100'000, '[')));
  CHECK_FAILS(DataError, "'w' has no dtype", read_header(R"({"w":3})"));
  const std::string w = entry("w", "F32", "[2]", "[0,8]");
  CHECK_FAILS(DataError, "'w' is listed twice", read_header("{" + w + "," + w + "}"));
  CHECK_FAILS(DataError, "'x' starts at byte 4, not 8",
              read_header("{" + w + "," + entry("x", "F32", "[1]", "[4,8]") + "}"));
  CHECK(read_header(R"({"__metadata__":null,)" + w + "}").size() == 1);
}

TEST_CASE("damage to a tensor is named") {
  CHECK_FAILS(DataError, "dtype 'F4'", read_entry("F4", "[16]", "[0,8]"));
  CHECK_FAILS(DataError, "shape of 'w' must be", read_entry("F32", "[-2]", "[0,8]"));
  CHECK_FAILS(DataError, "shape of 'w' must be", read_entry("F32", "[2.5]", "[0,8]"));
  CHECK_FAILS(DataError, "'w' needs two", read_entry("F32", "[2]", "[8]"));
  CHECK_FAILS(DataError, "'w' needs 12 bytes", read_entry("F32", "[3]", "[0,8]"));
  CHECK_FAILS(DataError, "too large", read_entry("F32", "[0,4294967296,4294967296]", "[0,0]", 0));
  CHECK_FAILS(DataError, "3 bytes before 'w' does", read_entry("F32", "[2]", "[0,8]", 5));
  CHECK_FAILS(DataError, "before 'w' does",
              read_entry("U8", "[1000000000000]", "[0,1000000000000]"));
  CHECK_FAILS(DataError, "4 bytes belong to no tensor", read_entry("F32", "[1]", "[0,4]"));
  CHECK_FAILS(DataError, "neither 0 nor 1", read_entry("BOOL", "[8]", "[0,8]"));
}

TEST_CASE("a mutated file either reads or is a DataError") {
  constexpr std::string_view letters = R"(0123456789-e.,:"[]{} )";
  const TemporaryFolder folder;
  const std::string original = detail::read_file(recorded, any_size);
  RandomStream random(RandomKey(7));
  int refused = 0;
  constexpr int trials = 2000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string bytes = original;
    for (int64_t edits = 1 + random.below(3); edits > 0; --edits) {
      bytes[random.below(std::ssize(bytes))] =
          trial % 2 == 0 ? letters[random.below(letters.size())] : static_cast<char>(random());
    }
    if (trial % 10 == 0) bytes.resize(random.below(std::ssize(bytes)));
    try {
      read_safetensors(folder.write("w", bytes));
    } catch (const DataError&) {
      ++refused;
    }
  }
  CHECK(refused > trials / 2);
  CHECK(refused < trials);
}

}  // namespace composer::test::safetensors_test
