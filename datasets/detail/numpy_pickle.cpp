#include <composer/datasets/detail/numpy_pickle.h>

#include <string>

namespace composer::detail {
namespace {

using Kind = PickleValue::Kind;

/// NumPy 2 has renamed the package `core` to `_core`.
bool calls_numpy(const PickleValue& value, const std::string& function, size_t arguments) {
  return value.is_call("numpy.core." + function, arguments) ||
         value.is_call("numpy._core." + function, arguments);
}

/// `dtype(name, align, copy)`, whose state gives the byte order second.
std::optional<std::string_view> integer_type(const PickleValue& type) {
  if (!type.is_call("numpy.dtype", 3) || type.state == nullptr || type.state->items.size() < 2 ||
      type.state->items[1]->text == ">") {
    return std::nullopt;
  }
  for (const auto* name : {"u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"}) {
    if (type.arguments->items[0]->text == name) return name;
  }
  return std::nullopt;
}

size_t element_bytes(std::string_view type) { return type[1] - '0'; }

std::optional<NumpyArray> make_array(const PickleValue& type, const PickleValue& shape,
                                     const PickleValue& data) {
  const auto name = integer_type(type);
  if (!name) return std::nullopt;
  NumpyArray array{.type = *name, .bytes = data.text};
  // In floating point, which cannot overflow and is exact for any size that could match.
  auto bytes = static_cast<double>(element_bytes(*name));
  for (const PickleValue* size : shape.items) {
    if (size->kind != Kind::integer || size->integer < 0) return std::nullopt;
    array.shape.push_back(size->integer);
    bytes *= static_cast<double>(size->integer);
  }
  if (bytes != static_cast<double>(array.bytes.size())) return std::nullopt;
  return array;
}

int64_t element(const NumpyArray& array, size_t index) {
  const size_t size = element_bytes(array.type);
  return from_little_endian(array.bytes.substr(index * size, size), array.type[0] == 'i');
}

std::optional<int64_t> as_integer(const PickleValue& value) {
  if (value.kind == Kind::integer) return value.integer;
  if (!calls_numpy(value, "multiarray.scalar", 2)) return std::nullopt;
  const auto scalar = make_array(*value.arguments->items[0], {}, *value.arguments->items[1]);
  return scalar ? std::optional(element(*scalar, 0)) : std::nullopt;
}

}  // namespace

std::optional<NumpyArray> as_numpy_array(const PickleValue* value) {
  if (value == nullptr) return std::nullopt;
  if (calls_numpy(*value, "numeric._frombuffer", 4)) {
    // From protocol 5 on: data, type, shape, order.
    const auto& arguments = value->arguments->items;
    if (arguments[3]->text == "C") return make_array(*arguments[1], *arguments[2], *arguments[0]);
  } else if (calls_numpy(*value, "multiarray._reconstruct", 3) && value->state != nullptr) {
    // Version, shape, type, whether in Fortran order, data.
    const auto& state = value->state->items;
    if (state.size() == 5 && state[3]->integer == 0) {
      return make_array(*state[2], *state[1], *state[4]);
    }
  }
  return std::nullopt;
}

std::optional<std::vector<int64_t>> as_integers(const PickleValue* value) {
  std::vector<int64_t> integers;
  if (const auto array = as_numpy_array(value); array && array->shape.size() == 1) {
    integers.resize(array->shape[0]);
    for (size_t i = 0; i < integers.size(); ++i) integers[i] = element(*array, i);
    return integers;
  }
  if (value == nullptr || (value->kind != Kind::list && value->kind != Kind::tuple)) {
    return std::nullopt;
  }
  for (const PickleValue* item : value->items) {
    const auto integer = as_integer(*item);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

}  // namespace composer::detail
