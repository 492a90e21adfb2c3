// Describes each type of field by a constant table. These tables are the only code that is
// compiled per hparams struct; loading, validation and printing are ordinary functions over them.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <composer/base/byte_size.h>
#include <composer/base/enum_names.h>
#include <composer/base/time.h>
#include <composer/hparams/values.h>

namespace composer {

class Schema;
template <class I>
class Choice;

namespace detail {

class AnyChoice;

enum class Shape : uint8_t {
  boolean,
  int32,
  int64,
  real,
  string,
  path,
  time,
  byte_size,
  count_or_auto,
  enumeration,
  free_map,
  optional,
  list,
  array,
  structure,
  choice,
};

/// Only the members of its own shape are set.
struct Type {
  Shape shape;

  // An enumeration.
  std::vector<EnumName<int64_t>> (*names)() = nullptr;
  int64_t (*get)(const void*) = nullptr;
  void (*set)(void*, int64_t) = nullptr;

  // An optional, list or array. `reset` replaces the contents by that many default items.
  const Type* item = nullptr;
  size_t length = 0;
  size_t (*size)(const void*) = nullptr;
  void* (*at)(void*, size_t) = nullptr;
  void (*reset)(void*, size_t) = nullptr;

  // A structure. `create` copies its argument, or makes the defaults from null.
  const std::type_info* id = nullptr;
  void (*describe)(void*, Schema&) = nullptr;
  void* (*create)(const void*) = nullptr;
  void (*destroy)(void*) = nullptr;

  // A choice.
  std::string_view kind;
  AnyChoice& (*choice)(void*) = nullptr;
};

/// A value of any type that a field may have. It does not own the value.
struct Slot {
  const Type* type = nullptr;
  void* address = nullptr;
};

/// Is incomplete for a type that no field may have.
template <class T>
struct TypeOf;

template <Shape Kind>
struct PlainType {
  static constexpr Type value{.shape = Kind};
};

// clang-format off
template <> struct TypeOf<bool> : PlainType<Shape::boolean> {};
template <> struct TypeOf<int> : PlainType<Shape::int32> {};
template <> struct TypeOf<int64_t> : PlainType<Shape::int64> {};
template <> struct TypeOf<double> : PlainType<Shape::real> {};
template <> struct TypeOf<std::string> : PlainType<Shape::string> {};
template <> struct TypeOf<std::filesystem::path> : PlainType<Shape::path> {};
template <> struct TypeOf<Time> : PlainType<Shape::time> {};
template <> struct TypeOf<ByteSize> : PlainType<Shape::byte_size> {};
template <> struct TypeOf<CountOrAuto> : PlainType<Shape::count_or_auto> {};
template <> struct TypeOf<FreeMap> : PlainType<Shape::free_map> {};
// clang-format on

template <NamedEnum T>
struct TypeOf<T> {
  static std::vector<EnumName<int64_t>> names() {
    std::vector<EnumName<int64_t>> all;
    for (const auto& entry : enum_names(T{})) all.push_back({entry.name, get(&entry.value)});
    return all;
  }
  static int64_t get(const void* self) {
    return static_cast<int64_t>(*static_cast<const T*>(self));
  }
  static void set(void* self, int64_t number) { *static_cast<T*>(self) = static_cast<T>(number); }

  static constexpr Type value{.shape = Shape::enumeration, .names = names, .get = get, .set = set};
};

template <class T>
struct TypeOf<std::optional<T>> {
  using Self = std::optional<T>;
  static size_t size(const void* self) {
    return static_cast<const Self*>(self)->has_value() ? 1 : 0;
  }
  static void* at(void* self, size_t /*index*/) { return &**static_cast<Self*>(self); }
  static void reset(void* self, size_t count) {
    static_cast<Self*>(self)->reset();
    if (count != 0) static_cast<Self*>(self)->emplace(T());
  }

  static constexpr Type value{
      .shape = Shape::optional, .item = &TypeOf<T>::value, .size = size, .at = at, .reset = reset};
};

template <class T>
struct TypeOf<std::vector<T>> {
  using Self = std::vector<T>;
  static size_t size(const void* self) { return static_cast<const Self*>(self)->size(); }
  static void* at(void* self, size_t index) { return &(*static_cast<Self*>(self))[index]; }
  static void reset(void* self, size_t count) { *static_cast<Self*>(self) = Self(count); }

  static constexpr Type value{
      .shape = Shape::list, .item = &TypeOf<T>::value, .size = size, .at = at, .reset = reset};
};

template <class T, size_t Length>
struct TypeOf<std::array<T, Length>> {
  using Self = std::array<T, Length>;
  static size_t size(const void* /*self*/) { return Length; }
  static void* at(void* self, size_t index) { return &(*static_cast<Self*>(self))[index]; }
  static void reset(void* self, size_t /*count*/) { *static_cast<Self*>(self) = Self(); }

  static constexpr Type value{.shape = Shape::array,
                              .item = &TypeOf<T>::value,
                              .length = Length,
                              .size = size,
                              .at = at,
                              .reset = reset};
};

template <class T>
concept Described = requires(T& hparams, Schema& schema) { hparams.describe(schema); };

template <Described T>
struct TypeOf<T> {
  static void describe(void* self, Schema& schema) { static_cast<T*>(self)->describe(schema); }
  static void* create(const void* source) {
    return source == nullptr ? new T() : new T(*static_cast<const T*>(source));
  }
  static void destroy(void* self) { delete static_cast<T*>(self); }

  static constexpr Type value{.shape = Shape::structure,
                              .id = &typeid(T),
                              .describe = describe,
                              .create = create,
                              .destroy = destroy};
};

template <class I>
struct TypeOf<Choice<I>> {
  static AnyChoice& choice(void* self) { return static_cast<Choice<I>*>(self)->choice_; }

  static constexpr Type value{.shape = Shape::choice, .kind = I::kind, .choice = choice};
};

/// One `describe` serves both readers and writers, so it is not const. Readers change nothing.
template <class T>
Slot slot_of(const T& value) {
  return {&TypeOf<T>::value, const_cast<T*>(&value)};
}

}  // namespace detail
}  // namespace composer
