#include <composer/datasets/detail/recsys/example_schema.h>

#include <algorithm>
#include <array>
#include <set>

#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 3> kind_names{"bytes_list", "float_list", "int64_list"};
constexpr int64_t variable_length = -1;

std::string text_at(const Json& entry, const char* key) {
  const auto value = entry.find(key);
  return value != entry.end() && value->is_string() ? value->get<std::string>() : "";
}

ExampleFeature feature_of(const Json& entry, std::string_view file, size_t number) {
  const std::string name = text_at(entry, "feature_name");
  if (name.empty()) {
    throw DataError("{}: entry {} has no feature_name; give each a feature_name, dtype and length",
                    file, number);
  }
  const std::string dtype = text_at(entry, "dtype");
  const auto kind = std::ranges::find(kind_names, dtype);
  if (kind == kind_names.end()) {
    throw DataError("{}: the dtype of {} is {}; use int64_list, float_list or bytes_list", file,
                    quote(name), quote(dtype));
  }
  const auto given = entry.find("length");
  const double length = given != entry.end() && given->is_number() ? given->get<double>() : 0;
  const bool is_count = length >= 1 && length <= max_example_values &&
                        length == static_cast<double>(static_cast<int64_t>(length));
  if (!is_count && length != variable_length) {
    throw DataError("{}: {} needs a length from 1 to {}, or -1 if it varies", file, quote(name),
                    max_example_values);
  }
  return {name, static_cast<ListKind>(1 + (kind - kind_names.begin())),
          is_count ? std::optional(static_cast<int64_t>(length)) : std::nullopt};
}

Json parse_json(std::string_view text, std::string_view file) try {
  return Json::parse(text);
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw DataError("{} is not valid JSON: {}", file, reason.substr(reason.find(' ') + 1));
}

}  // namespace

std::string_view name_of(ListKind kind) { return kind_names.at(static_cast<size_t>(kind) - 1); }

std::vector<ExampleFeature> parse_example_schema(std::string_view text, std::string_view file) {
  const Json document = parse_json(text, file);
  const Json& entries = document.contains("schema") ? document["schema"] : document;
  if (!entries.is_array() || entries.empty()) {
    throw DataError(
        R"({} lists no features; write {{"schema": [{{"feature_name": "user", "dtype": )"
        R"("int64_list", "length": 1}}, ...]}})",
        file);
  }
  std::vector<ExampleFeature> features;
  std::set<std::string> names;
  for (const Json& entry : entries) {
    features.push_back(feature_of(entry, file, features.size() + 1));
    if (!names.insert(features.back().name).second) {
      throw DataError("{} lists {} twice; keep one", file, quote(features.back().name));
    }
  }
  return features;
}

}  // namespace composer::detail
