// The files are from scripts/record/torch_save.py.
#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/torch_save.h>
#include <composer/checkpoint/safetensors.h>

#include <tests/support/test.h>

namespace composer::test::torch_save_test {
namespace {

using namespace std::string_literals;

const std::string recordings = "tests/checkpoint/torch_save/";

/// Fails the test for a read outside the file.
struct MemoryInput : detail::Input {
  explicit MemoryInput(std::string content) : bytes(std::move(content)) {}

  std::string name() const override { return "weights.pt"; }
  int64_t size() const override { return std::ssize(bytes); }
  void read(int64_t offset, std::span<char> target) override {
    if (offset < 0 || offset + std::ssize(target) > size()) FAIL("a read is outside the file");
    std::copy_n(bytes.begin() + offset, target.size(), target.begin());
  }

  std::string bytes;
};

std::string recorded(const std::string& name) {
  return detail::read_file(recordings + name, 1 << 20);
}

NamedTensors weights_in(std::string bytes) {
  MemoryInput file(std::move(bytes));
  return detail::read_torch_save(file);
}

bool is_recognised(std::string bytes) {
  MemoryInput file(std::move(bytes));
  return detail::is_torch_save(file);
}

std::string replaced(std::string bytes, const std::string& old, const std::string& text) {
  return bytes.replace(bytes.find(old), old.size(), text);
}

/// A file in the old format, whose one storage holds the floats 0 and 1.
std::string legacy_file(const std::string& opcodes) {
  return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}.\x80\2"s +
         opcodes + ".\x80\2]U\1ka.\2\0\0\0\0\0\0\0\0\0\0\0\0\0\x80\x3f"s;
}

/// `view` pushes the offset, the shape and the strides.
std::string pickled_tensor(const std::string& view, const std::string& part = "N") {
  return "ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\2" + part +
         "tQ" + view + "tR";
}

NamedTensors weights_with(const std::string& view) {
  return weights_in(legacy_file("}U\1w" + pickled_tensor(view) + "s"));
}

}  // namespace

TEST_CASE("both formats of torch.save give every dtype and every kind of view") {
  for (const auto* name : {"tensors.pt", "tensors_legacy.pt"}) {
    CAPTURE(name);
    const NamedTensors tensors = weights_in(recorded(name));
    CHECK(tensors.size() == 26);
    const at::Tensor values = at::arange(6).reshape({2, 3});
    for (const auto& [dtype, type] :
         std::map<std::string, at::ScalarType>{{"float64", at::kDouble},
                                               {"float32", at::kFloat},
                                               {"float16", at::kHalf},
                                               {"bfloat16", at::kBFloat16},
                                               {"float8_e4m3fn", at::kFloat8_e4m3fn},
                                               {"float8_e5m2", at::kFloat8_e5m2},
                                               {"complex64", at::kComplexFloat},
                                               {"complex128", at::kComplexDouble},
                                               {"int64", at::kLong},
                                               {"int32", at::kInt},
                                               {"int16", at::kShort},
                                               {"int8", at::kChar},
                                               {"uint64", at::kUInt64},
                                               {"uint32", at::kUInt32},
                                               {"uint16", at::kUInt16},
                                               {"uint8", at::kByte},
                                               {"bool", at::kBool}}) {
      CHECK((tensors.at(dtype).scalar_type() == type));
      CHECK(tensors.at(dtype).view(at::kByte).equal(values.to(type).view(at::kByte)));
    }
    const at::Tensor base = at::arange(24.0F).reshape({4, 6});
    CHECK(tensors.at("base").equal(base));
    CHECK(tensors.at("view").equal(base.slice(0, 1).slice(1, 0, 6, 2).t()));
    CHECK(tensors.at("view").is_alias_of(tensors.at("base")));
    CHECK(tensors.at("expanded").equal(at::arange(2.0F).repeat({3, 1})));
    CHECK(at::imag(tensors.at("conjugate")).item<float>() == -2);
    CHECK(tensors.at("negative").item<float>() == -2);
    CHECK(tensors.at("parameter").equal(at::ones(2)));
    CHECK(tensors.at("tagged").equal(at::ones(2)));
    CHECK(tensors.at("empty").sizes() == at::IntArrayRef{0, 4});
    CHECK(tensors.at("größe").equal(at::scalar_tensor(-2.5)));
  }
}

TEST_CASE("the weights are found in state dicts, in wrappers and in Composer's checkpoints") {
  const NamedTensors expected = read_safetensors(recordings + "expected.safetensors");
  REQUIRE(expected.size() == 2);
  for (const std::string name :
       {"state_dict.pt", "zip64.pt", "no_crc.pt", "cuda.pt", "lightning.pt", "wrapped_legacy.pt",
        "composer.pt", "composer_weights.pt"}) {
    CAPTURE(name);
    CHECK(is_recognised(recorded(name)));
    const NamedTensors tensors = weights_in(recorded(name));
    CHECK(tensors.size() == 2);
    const std::string prefix = name.starts_with("composer") ? "module." : "";
    for (const auto& [key, tensor] : expected) CHECK(tensors.at(prefix + key).equal(tensor));
  }
}

TEST_CASE("Python 2's OrderedDict and the parts of storages of PyTorch 0.3 are read") {
  const std::string second = pickled_tensor("K\0K\1\x85K\1\x85"s, "U\1vK\1K\1\x87");
  const auto tensors =
      weights_in(legacy_file("ccollections\nOrderedDict\n]](U\1w" + second + "ea\x85R"));
  CHECK(tensors.at("w").equal(at::ones(1)));
}

TEST_CASE("a checksum guards the weights, and other storages are not read") {
  const std::string ones = "\0\0\x80\x3f\0\0\x80\x3f"s;
  CHECK_FAILS(DataError, "fails its checksum",
              weights_in(replaced(recorded("tensors.pt"), ones, "12345678")));
  CHECK(weights_in(replaced(recorded("lightning.pt"), ones, "12345678")).size() == 2);
}

TEST_CASE("a file without readable weights is refused with the fix") {
  for (const auto& [name, text] : std::map<std::string, const char*>{
           {"module.pt", "whole nn.Module"},
           {"wrapped_module.pt", "torch.save(model.state_dict(), path)"},
           {"torchscript.pt", "torch.jit.load"},
           {"other_key.pt", R"("generator" is not a tensor)"},
           {"sparse.pt", "not a plain dense tensor"},
           {"deflated.pt", "compressed zip archive"},
           {"state_dict.pt.gz", "unpack it with `gunzip`"}}) {
    CHECK(is_recognised(recorded(name)));
    CHECK_FAILS(DataError, text, weights_in(recorded(name)));
  }
  CHECK_FAILS(DataError, "tar -xf", weights_in(std::string(257, '\0') + "ustar"));
  CHECK_FAILS(DataError, "no dict of tensors", weights_in(legacy_file("]")));
  CHECK_FAILS(DataError, "big-endian",
              weights_in(replaced(recorded("no_crc.pt"), "little", "bigger")));
}

TEST_CASE("other files are not taken for those of torch.save") {
  CHECK_FALSE(is_recognised(""));
  CHECK_FALSE(is_recognised(recorded("expected.safetensors")));
  CHECK_FALSE(is_recognised("\x1f\x8b\x08\0\0\0\0\0{\"a safetensors header of 559903 bytes"s));
  CHECK_FAILS(DataError, "weights.pt is not a valid file of torch.save", weights_in("text"));
}

TEST_CASE("a view must lie within its storage") {
  CHECK(weights_with("K\0K\2\x85K\1\x85"s).at("w").equal(at::arange(2.0F)));
  CHECK_FAILS(DataError, "past the end", weights_with("K\1K\2\x85K\1\x85"));
  CHECK_FAILS(DataError, "past the end", weights_with("K\0K\2\x85K\2\x85"s));
  CHECK_FAILS(DataError, "impossible", weights_with("K\1K\2\x85J\xff\xff\xff\xff\x85"));
  CHECK_FAILS(DataError, "a stride for each", weights_with("K\0K\2\x85)"s));
  const std::string billion = "J\0\0\0\x40"s;
  CHECK_FAILS(DataError, "expands 2 values", weights_with("K\0"s + billion + "\x85K\0\x85"s));
  CHECK_FAILS(DataError, "too large", weights_with("K\0"s + billion + "\x85" + billion + "\x85"));
}

TEST_CASE("every truncation of a file of torch.save is refused") {
  for (const auto* name : {"state_dict.pt", "wrapped_legacy.pt"}) {
    const std::string bytes = recorded(name);
    for (size_t size = 0; size < bytes.size(); ++size) {
      CHECK_THROWS_AS(weights_in(bytes.substr(0, size)), DataError);
    }
  }
}

TEST_CASE("a mutated file of torch.save is read or refused") {
  // Without checksums, the damage reaches the pickle and the views.
  for (const auto* name : {"no_crc.pt", "zip64.pt", "tensors_legacy.pt"}) {
    const std::string bytes = recorded(name);
    std::mt19937 random(bytes.size());
    int refused = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      std::string mutated = bytes;
      for (int i = 0; i <= trial % 3; ++i) {
        mutated[random() % bytes.size()] = static_cast<char>(random() >> (trial % 2 * 29));
      }
      try {
        for (const auto& [key, tensor] : weights_in(mutated)) tensor.clone();
      } catch (const DataError&) {
        ++refused;
      }
    }
    CHECK(refused > 400);
    CHECK(refused < 4000);
  }
}

}  // namespace composer::test::torch_save_test
