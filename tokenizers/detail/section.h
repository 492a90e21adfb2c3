#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include <composer/tokenizers/detail/files.h>

namespace composer::detail {

/// Throws DataError unless the file holds one JSON object.
std::shared_ptr<nlohmann::json> parse_object(const TokenizerFile& file);

/// A value in a JSON file. Reading it as what it is not throws a DataError that names its place.
/// The value, the path and the transcript must outlive it.
class Section {
 public:
  /// Whatever is read from here down, with the defaults that stand in, is added to `transcript`.
  Section(const nlohmann::json& value, std::string_view path, std::string* transcript = nullptr)
      : value_(&value), path_(path), transcript_(transcript) {}

  bool is_null() const;
  bool is_text() const;
  bool is_list() const;
  size_t size() const;

  /// Null if the member is missing, or this is null.
  Section operator[](std::string_view key) const;
  Section at(size_t index) const;
  void for_each_item(const std::function<void(const Section&)>& visit) const;
  void for_each_member(const std::function<void(std::string_view, const Section&)>& visit) const;

  std::string_view text() const;
  std::string_view text_or(std::string_view fallback) const;
  bool flag_or(bool fallback) const;
  double number() const;
  /// A whole number that fits 31 bits.
  int32_t index() const;
  std::string dump() const;

  /// Refuses any other member than these and `type`.
  void allow_only(std::initializer_list<std::string_view> keys) const;
  /// The value is valid, but not implemented. `supported` lists those that are.
  [[noreturn]] void refuse(std::string_view supported) const;
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  Section child(const nlohmann::json& value, std::string_view key) const;
  void require(bool holds, std::string_view kind) const;
  std::string shown() const;
  template <class T>
  T noted(T value) const;

  const nlohmann::json* value_;
  std::string_view path_;
  std::string* transcript_;
  std::string place_;
};

}  // namespace composer::detail
