// Random values are written and read back. The tests of mutations start from text instead.
#include <bit>
#include <cmath>

#include <composer/base/byte_size.h>
#include <composer/base/random.h>
#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/manifest.h>

#include <tests/fuzz/safetensors_bytes.h>

#include <tests/support/test.h>

namespace composer::fuzz::round_trips_test {
namespace {

/// Of any magnitude below 2^bits.
int64_t random_count(RandomStream& random, int bits = 63) {
  return static_cast<int64_t>(random() >> (63 - random.below(bits)));
}

double random_real(RandomStream& random) {
  const auto value = std::bit_cast<double>(random());
  return std::isfinite(value) ? value : 0;
}

std::string random_text(RandomStream& random) {
  constexpr auto pieces = std::to_array<std::string_view>(
      {"a", "\"", "\\", "\n", {"\0", 1}, "{[", "é", "😀", "\"manifest_crc32c\""});
  std::string text;
  for (int64_t left = random.below(6); left > 0; --left)
    text += pieces[random.below(pieces.size())];
  return text;
}

c10::ScalarType random_dtype(RandomStream& random) {
  return detail::dtypes[random.below(detail::dtypes.size())].type;
}

std::vector<int64_t> random_shape(RandomStream& random) {
  std::vector<int64_t> shape(random.below(4));
  for (int64_t& size : shape) size = random.below(5);
  return shape;
}

/// Cuts any of its pieces along any dimension, a few times.
detail::Manifest::Tensor random_tiling(RandomStream& random, const std::string& file,
                                       int64_t& keys) {
  detail::Manifest::Tensor tensor{random_dtype(random), random_shape(random)};
  const size_t dims = tensor.shape.size();
  tensor.pieces = {{file, std::to_string(keys++), std::vector<int64_t>(dims), tensor.shape}};
  for (int64_t cuts = dims == 0 ? 0 : random.below(5); cuts > 0; --cuts) {
    detail::Manifest::Piece& piece = tensor.pieces[random.below(tensor.pieces.size())];
    detail::Manifest::Piece rest{file, std::to_string(keys++), piece.offset, piece.shape};
    const int64_t dim = random.below(dims);
    piece.shape[dim] = random.below(piece.shape[dim] + 1);
    rest.offset[dim] += piece.shape[dim];
    rest.shape[dim] -= piece.shape[dim];
    tensor.pieces.push_back(rest);
  }
  return tensor;
}

TEST_CASE("any time and any size survives as text") {
  RandomStream random(RandomKey(1));
  for (int trial = 0; trial < 5000; ++trial) {
    const auto unit = static_cast<TimeUnit>(random.below(7));
    const double fraction = unit == TimeUnit::duration ? random.uniform() : 1;
    const Time time{random_count(random, 53) * fraction, unit};
    REQUIRE_MESSAGE(Time::parse(time.to_string()) == time, time.to_string());
    const ByteSize size{random_count(random, 32) << random.below(21)};
    REQUIRE_MESSAGE(ByteSize::parse(size.to_string()) == size, size.to_string());
  }
}

TEST_CASE("any tensors survive as safetensors") {
  RandomStream random(RandomKey(2));
  for (int trial = 0; trial < 500; ++trial) {
    NamedTensors tensors;
    for (int64_t left = random.below(5); left > 0; --left) {
      const at::Tensor tensor = at::empty(random_shape(random), random_dtype(random));
      const int values = tensor.scalar_type() == at::kBool ? 2 : 256;
      std::generate_n(static_cast<char*>(tensor.data_ptr()), tensor.nbytes(),
                      [&] { return static_cast<char>(random.below(values)); });
      tensors[random_text(random)] = tensor;
    }
    REQUIRE_MESSAGE(are_identical(from_safetensors(to_safetensors(tensors)), tensors), trial);
  }
}

TEST_CASE("any manifest survives as text") {
  RandomStream random(RandomKey(3));
  const std::string file = "state.safetensors";
  for (int trial = 0; trial < 500; ++trial) {
    detail::Manifest manifest{
        .info = {.run_name = random_text(random),
                 .seed = static_cast<uint64_t>(random_count(random)),
                 .time = {.token = random_count(random), .total_seconds = random.uniform()},
                 .hparams = random_text(random),
                 .scores = {{random_text(random), random_real(random)}},
                 .permanent = random.below(2) == 0},
        .files = {{file, {random_count(random), static_cast<uint32_t>(random_count(random, 32))}}}};
    int64_t keys = 0;
    for (int64_t left = random.below(4); left > 0; --left) {
      manifest.tensors[random_text(random)] = random_tiling(random, file, keys);
    }
    const std::string text = detail::manifest_text(manifest);
    REQUIRE_MESSAGE(detail::parse_manifest(text, "manifest.json") == manifest, text);
  }
}

}  // namespace
}  // namespace composer::fuzz::round_trips_test
