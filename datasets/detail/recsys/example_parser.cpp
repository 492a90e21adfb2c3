#include <composer/datasets/detail/recsys/example_parser.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <type_traits>

#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/protobuf_fields.h>

namespace composer::detail {
namespace {

using Wire = ProtobufFields::Wire;

/// An Example's features, their entries, an entry's name and a list's values are all field 1.
constexpr uint64_t first_field = 1;
constexpr uint64_t entry_value = 2;

template <class T>
void append_integers(std::string_view bytes, std::vector<T>& values) {
  while (!bytes.empty()) {
    values.push_back(static_cast<T>(static_cast<int64_t>(ProtobufFields::take_varint(bytes))));
  }
}

void append_floats(std::string_view bytes, std::vector<float>& values) {
  if (bytes.size() % sizeof(float) != 0) ProtobufFields::refuse();
  if (bytes.empty()) return;
  const size_t filled = values.size();
  values.resize(filled + (bytes.size() / sizeof(float)));
  std::memcpy(&values[filled], bytes.data(), bytes.size());
}

template <class T>
void append_list(ListKind kind, std::string_view list, std::vector<T>& values) {
  for (ProtobufFields items(list); items.next(first_field);) {
    if (kind == ListKind::int64_list) {
      append_integers(items.numbers(Wire::varint), values);
    } else if constexpr (std::is_same_v<T, float>) {
      append_floats(items.numbers(Wire::fixed32), values);
    } else {
      values.push_back(id_of_text(items.bytes()));
    }
  }
}

void check_binary(const ExampleFeature& feature, std::span<const float> values) {
  const auto other = std::ranges::find_if(values, [](float x) { return x != 0 && x != 1; });
  if (other == values.end()) return;
  throw DataError("the binary feature '{}' has the value {}; make it 0 or 1, or list it in dense",
                  feature.name, *other);
}

/// Gives `take` each name with its tf.train.Feature.
template <class Take>
void for_each_feature(std::string_view example, const Take& take) {
  for (ProtobufFields features(example); features.next(first_field);) {
    for (ProtobufFields entries(features.bytes()); entries.next(first_field);) {
      std::string_view name;
      std::string_view message;
      for (ProtobufFields entry(entries.bytes()); entry.next();) {
        if (entry.number() == first_field) name = entry.bytes();
        if (entry.number() == entry_value) message = entry.bytes();
      }
      take(name, message);
    }
  }
}

}  // namespace

std::vector<std::string_view> feature_names_in(std::string_view example) {
  std::vector<std::string_view> names;
  for_each_feature(example, [&](std::string_view name, std::string_view message) {
    if (!message.empty()) names.push_back(name);
  });
  return names;
}

ExampleParser::ExampleParser(const ExampleRoles& roles) : roles_(roles) {
  for (const auto* role : {&roles.dense, &roles.binary, &roles.ids, &roles.labels}) {
    for (const ExampleFeature& feature : *role) found_.try_emplace(feature.name);
  }
  if (roles.weight) found_.try_emplace(roles.weight->name);
  examples_.sparse.resize(roles.ids.size());
}

bool ExampleParser::add(std::string_view example) {
  find_features(example);
  for (const ExampleFeature& feature : roles_.dense) {
    append(feature, examples_.dense);
    // Writers mark a missing number with NaN, and a single one would spoil every weight.
    for (float& x : std::span(examples_.dense).last(*feature.length)) x = std::isfinite(x) ? x : 0;
  }
  for (const ExampleFeature& feature : roles_.binary) {
    append(feature, examples_.binary);
    check_binary(feature, std::span(examples_.binary).last(*feature.length));
  }
  for (size_t i = 0; i < roles_.ids.size(); ++i) {
    Bags& bags = examples_.sparse[i];
    const int64_t before = std::ssize(bags.ids);
    append(roles_.ids[i], bags.ids);
    bags.lengths.push_back(std::ssize(bags.ids) - before);
  }
  bool labelled = false;
  for (const ExampleFeature& feature : roles_.labels) {
    labelled |= append(feature, examples_.labels);
    if (const float label = examples_.labels.back(); !std::isfinite(label)) {
      throw DataError("the label '{}' is {}; make it a finite number", feature.name, label);
    }
  }
  if (roles_.weight) {
    if (!append(*roles_.weight, examples_.weights)) examples_.weights.back() = 1;
    if (const float weight = examples_.weights.back(); !std::isfinite(weight) || weight < 0) {
      throw DataError("the weight '{}' is {}; make it finite and at least 0", roles_.weight->name,
                      weight);
    }
  }
  ++examples_.samples;
  return labelled;
}

void ExampleParser::find_features(std::string_view example) {
  for (auto& [name, message] : found_) message = {};
  for_each_feature(example, [&](std::string_view name, std::string_view message) {
    if (const auto slot = found_.find(name); slot != found_.end()) slot->second = message;
  });
}

template <class T>
bool ExampleParser::append(const ExampleFeature& feature, std::vector<T>& values) const {
  const int64_t before = std::ssize(values);
  bool present = false;
  for (ProtobufFields lists(found_.at(feature.name)); lists.next();) {
    if (lists.number() > static_cast<uint64_t>(ListKind::int64_list)) continue;
    if (const auto kind = static_cast<ListKind>(lists.number()); kind != feature.kind) {
      throw DataError("'{}' has the dtype {}, but the schema says {}; make them agree",
                      feature.name, name_of(kind), name_of(feature.kind));
    }
    append_list(feature.kind, lists.bytes(), values);
    present = true;
  }
  if (!feature.length) return present;
  if (const int64_t count = std::ssize(values) - before; present && count != *feature.length) {
    throw DataError(
        "'{}' has the length {}, but the schema says {}; make them agree, or give ids the length "
        "-1",
        feature.name, count, *feature.length);
  }
  values.resize(before + *feature.length);
  return present;
}

}  // namespace composer::detail
