#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/models/detail/hugging_face/config_keys.h>
#include <composer/models/hugging_face.h>
#include <composer/nn/activation.h>

namespace composer::detail {

/// Reports each mistake of `model_config` that shows without the named model's file.
void check_model_config(Schema& s, const ModelFamily& family, const HuggingFaceOptions& options);

/// Hugging Face's defaults, under the named model's config.json, under `model_config`.
class ModelConfig {
 public:
  /// Throws DataError if that file is missing or unfit, and ConfigError if the whole is.
  ModelConfig(const ModelFamily& family, const HuggingFaceOptions& options);

  /// Whether the value is more than a default.
  bool is_given(std::string_view key) const { return given_.contains(key); }
  const nlohmann::json& operator[](std::string_view key) const;
  int64_t size(std::string_view key) const { return (*this)[key].get<int64_t>(); }
  double real(std::string_view key) const { return (*this)[key].get<double>(); }
  bool flag(std::string_view key) const { return (*this)[key].get<bool>(); }
  nn::ActivationKind activation(std::string_view key) const;

  /// Of the named model's file. transformers passes over such keys too.
  const std::vector<std::string>& unknown_keys() const { return unknown_keys_; }

  void set(std::string_view key, nlohmann::json value) { given_[key] = std::move(value); }
  void unset(std::string_view key) { given_.erase(key); }

  /// As config.json. The tokenizer, which may be null, supplies special ids that were not given.
  std::string text(const Tokenizer* tokenizer) const;

 private:
  void read_named(const std::string& model);
  void take(const ConfigKey& key, const nlohmann::json& value);

  const ModelFamily* family_;
  nlohmann::json given_ = nlohmann::json::object();
  std::vector<std::string> unknown_keys_;
};

/// Throws DataError, naming the file, unless it holds a JSON object.
nlohmann::json read_json_object(const std::filesystem::path& file);

}  // namespace composer::detail
