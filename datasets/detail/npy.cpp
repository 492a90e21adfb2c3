#include <composer/datasets/detail/npy.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <numeric>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t max_header_bytes = 1 << 20;
constexpr size_t max_dimensions = 64;

constexpr auto types = std::to_array<std::pair<std::string_view, at::ScalarType>>({
    {"b1", at::kBool},
    {"i1", at::kChar},
    {"i2", at::kShort},
    {"i4", at::kInt},
    {"i8", at::kLong},
    {"u1", at::kByte},
    {"u2", at::kUInt16},
    {"u4", at::kUInt32},
    {"u8", at::kUInt64},
    {"f2", at::kHalf},
    {"f4", at::kFloat},
    {"f8", at::kDouble},
});

[[noreturn]] void fail(const std::string& name, std::string_view cause) {
  throw DataError("{} is damaged: {}; replace it with a good copy", name, cause);
}

/// A Python dict, such as `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }`.
struct Header {
  const std::string& name;
  std::string text;

  /// The text from the start of the key's value on.
  std::string_view value(std::string_view key) const {
    const size_t colon = text.find(':', text.find(key));
    if (colon == std::string::npos) fail(name, fmt::format("its header lacks {}", key));
    return trim(std::string_view(text).substr(colon + 1));
  }

  /// The type, and whether its bytes are in the other order than this machine's.
  std::pair<at::ScalarType, bool> type() const {
    const std::string_view rest = value("descr");
    if (rest.starts_with('[')) {
      throw DataError("{} is a structured array; stack its fields into a plain one", name);
    }
    if (rest.size() < 3) fail(name, "its header has no dtype");
    const char order = rest[1];
    const std::string_view code = rest.substr(2, rest.find(rest[0], 2) - 2);
    if (code.starts_with('O')) {
      throw DataError(
          "{} holds pickled Python objects, which are code; save array.astype('float32') instead",
          name);
    }
    const auto* type = std::ranges::find(types, code, &decltype(types)::value_type::first);
    if (type == types.end()) {
      throw DataError("{} has the dtype {:?}; save booleans, integers or floats of up to 64 bits",
                      name, code.substr(0, 16));
    }
    if (std::string_view("<>|=").find(order) == std::string_view::npos) {
      fail(name, "its dtype has no byte order");
    }
    return {type->second, order == (std::endian::native == std::endian::little ? '>' : '<')};
  }

  bool fortran_order() const {
    const std::string_view rest = value("fortran_order");
    if (!rest.starts_with("True") && !rest.starts_with("False")) fail(name, "it has no order");
    return rest.starts_with("True");
  }

  std::vector<int64_t> shape() const {
    std::string_view rest = value("shape");
    if (!rest.starts_with('(')) fail(name, "its shape is no tuple");
    std::vector<int64_t> sizes;
    for (rest = trim(rest.substr(1)); !rest.starts_with(')');) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
      if (error != std::errc() || size < 0 || sizes.size() == max_dimensions) {
        fail(name, "its shape is no tuple of sizes");
      }
      sizes.push_back(size);
      rest.remove_prefix(end - rest.data());
      // Python 2 ended long integers with L.
      rest.remove_prefix(std::min(rest.find_first_not_of("L, "), rest.size()));
    }
    return sizes;
  }
};

/// Takes the header's bytes from `size`.
Header read_header(const std::string& name, int64_t& size, const ReadNext& read) {
  const auto take = [&](int64_t count) {
    if (count > std::min(size, max_header_bytes)) fail(name, "it ends within its header");
    std::string bytes(count, '\0');
    read(bytes);
    size -= count;
    return bytes;
  };
  if (take(npy_magic.size()) != npy_magic) fail(name, "it does not start like a .npy file");
  const int version = static_cast<uint8_t>(take(2).front());
  if (version < 1 || version > 3) {
    throw DataError("{} is of .npy version {}; save it as version 1, 2 or 3", name, version);
  }
  int64_t length = 0;
  for (int shift = 0; const char byte : take(version == 1 ? 2 : 4)) {
    length |= int64_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return {name, take(length)};
}

}  // namespace

at::Tensor read_npy(const std::string& name, int64_t size, const ReadNext& read) {
  const Header header = read_header(name, size, read);
  const auto [type, swapped] = header.type();
  const bool fortran_order = header.fortran_order();
  std::vector<int64_t> shape = header.shape();
  if (std::ranges::count(shape, 0) > 0) {
    throw DataError("{} is empty: its shape is {}; save at least one sample", name, shape);
  }

  const auto element_bytes = static_cast<int64_t>(at::elementSize(type));
  int64_t needed = element_bytes;
  for (const int64_t extent : shape) {
    if (extent > size / needed) fail(name, fmt::format("it is too short for its shape {}", shape));
    needed *= extent;
  }
  if (needed != size) fail(name, fmt::format("it is not as long as its shape {} needs", shape));

  if (fortran_order) std::ranges::reverse(shape);
  at::Tensor array = at::empty(shape, type == at::kBool ? at::kByte : type);
  char* const bytes = static_cast<char*>(array.mutable_data_ptr());
  read({bytes, static_cast<size_t>(size)});
  for (int64_t at = 0; swapped && at < size; at += element_bytes) {
    std::reverse(bytes + at, bytes + at + element_bytes);
  }
  // As bytes first, since a bool that is neither 0 nor 1 is undefined behaviour.
  if (type == at::kBool) array = array.ne(0);
  if (!fortran_order) return array;
  std::vector<int64_t> reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return array.permute(reversed).contiguous();
}

}  // namespace composer::detail
