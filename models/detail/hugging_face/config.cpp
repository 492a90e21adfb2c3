#include <composer/models/detail/hugging_face/config.h>

#include <algorithm>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>
#include <composer/stores/download/hub.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;
using Kind = ConfigKey::Kind;

constexpr int64_t max_json_bytes = int64_t{16} << 20;
constexpr int max_json_depth = 64;

/// Discarded if it is not JSON, which the schema reports.
Json own_keys(const HuggingFaceOptions& options) {
  return Json::parse(options.model_config.value_or(FreeMap{}).json, nullptr,
                     /*allow_exceptions=*/false);
}

std::string unknown_key(const ModelFamily& family, std::string_view name) {
  std::vector<std::string> names;
  names.reserve(family.keys.size());
  for (const ConfigKey& key : family.keys) names.emplace_back(key.name);
  return fmt::format("{}'s configuration has no such key; {}", family.model_type,
                     suggest(name, names));
}

}  // namespace

void check_model_config(Schema& s, const ModelFamily& family, const HuggingFaceOptions& options) {
  const Json own = own_keys(options);
  if (!own.is_object()) return;
  for (const auto& [name, value] : own.items()) {
    const ConfigKey* key = family.find(name);
    auto fault = key != nullptr ? key->fault(value) : unknown_key(family, name);
    if (key != nullptr && name == key->alias && own.contains(key->name)) {
      fault = fmt::format("means the same as {}; keep one of them", key->name);
    }
    s.check(!fault, "model_config." + name, fault.value_or(""));
  }
  if (options.pretrained_model_name) return;
  s.check("model_config", [&family, &options] { const ModelConfig whole(family, options); });
}

ModelConfig::ModelConfig(const ModelFamily& family, const HuggingFaceOptions& options)
    : family_(&family) {
  if (options.pretrained_model_name) read_named(*options.pretrained_model_name);
  const Json own = own_keys(options);
  for (const auto& [name, value] : own.items()) take(*family.find(name), value);

  if (size(family.width_key) % size(family.heads_key) != 0) {
    throw ConfigError("{} is {}, which the {} heads of {} cannot share; make it a multiple",
                      family.width_key, size(family.width_key), size(family.heads_key),
                      family.heads_key);
  }
}

void ModelConfig::read_named(const std::string& model) {
  const auto file = find_model_file(model, "config.json");
  if (!file) {
    throw DataError("{} has no config.json; name a model that transformers has saved", model);
  }
  const Json config = read_json_object(*file);
  if (const auto type = config.find("model_type");
      type != config.end() && *type != Json(family_->model_type)) {
    throw DataError("{} has the model_type {}, and not {:?}; choose another model", model,
                    type->dump(), family_->model_type);
  }
  for (const auto& [name, value] : config.items()) {
    const ConfigKey* key = family_->find(name);
    if (key == nullptr) unknown_keys_.push_back(name);
    // Those tell how its publisher trained and ran it.
    if (key == nullptr || key->kind == Kind::overruled || name == "gradient_checkpointing")
      continue;
    if (const auto fault = key->fault(value)) {
      throw DataError("{}: {}: {}", file->string(), name, *fault);
    }
    take(*key, value);
  }
}

void ModelConfig::take(const ConfigKey& key, const Json& value) {
  if (key.kind == Kind::stale || key.kind == Kind::overruled) return;
  // transformers refuses an integer where it expects a float.
  set(key.name, key.kind == Kind::positive ? Json(value.get<double>()) : value);
}

const Json& ModelConfig::operator[](std::string_view key) const {
  return is_given(key) ? given_.at(key) : family_->find(key)->fallback;
}

nn::ActivationKind ModelConfig::activation(std::string_view key) const {
  const auto names = enum_names(nn::ActivationKind{});
  return std::ranges::find(names, (*this)[key].get<std::string>(),
                           &EnumName<nn::ActivationKind>::name)
      ->value;
}

std::string ModelConfig::text(const Tokenizer* tokenizer) const {
  Json all = given_;
  for (const ConfigKey& key : family_->keys) {
    if (key.kind == Kind::fixed || key.kind == Kind::overruled) continue;
    if (!key.fallback.is_null()) all.emplace(key.name, key.fallback);
  }
  all.erase("gradient_checkpointing");
  all["model_type"] = family_->model_type;
  all["dtype"] = "float32";
  const SpecialIds ids = tokenizer != nullptr ? tokenizer->special_ids() : SpecialIds{};
  all.emplace("bos_token_id", ids.begin ? Json(*ids.begin) : Json());
  all.emplace("eos_token_id", ids.end ? Json(*ids.end) : Json());
  if (const Json& labels = (*this)["id2label"]; labels.is_object()) {
    for (size_t id = 0; id < labels.size(); ++id) {
      all["label2id"][labels.at(std::to_string(id)).get<std::string>()] = id;
    }
  }
  return all.dump(2) + '\n';
}

Json read_json_object(const std::filesystem::path& file) {
  // Copying and printing JSON recurse.
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > max_json_depth) throw DataError("{} is nested too deeply", file.string());
    return true;
  };
  Json object;
  try {
    object = Json::parse(read_file(file, max_json_bytes), limit_depth);
  } catch (const Json::exception& error) {
    throw DataError("{} is not JSON in UTF-8: {:.200?}; correct it, or download the model again",
                    file.string(), error.what());
  }
  if (!object.is_object()) {
    throw DataError("{} holds no JSON object; save or download the model again", file.string());
  }
  return object;
}

}  // namespace composer::detail
