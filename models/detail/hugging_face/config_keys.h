// The keys of GPT2Config and BertConfig, and the values that they may have.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace composer::detail {

struct ConfigKey {
  enum class Kind : uint8_t {
    size,
    optional_size,
    share,
    optional_share,
    positive,
    flag,
    activation,
    optional_id,
    labels,
    /// Any value but the default asks for something that we lack.
    fixed,
    /// Changes no result, and is passed on to an export.
    inert,
    /// Changes no result, and would be untrue of an export.
    stale,
    /// A key of the run decides this, so `model_config` may give only the default.
    overruled,
  };

  std::string_view name;
  Kind kind = Kind::inert;
  nlohmann::json fallback;
  /// Another name for it.
  std::string_view alias;
  /// What overrules it.
  std::string_view overruled_by;

  /// What is wrong with the value, and the fix.
  std::optional<std::string> fault(const nlohmann::json& value) const;
};

struct ModelFamily {
  std::string_view model_type;
  std::string_view width_key;
  std::string_view heads_key;
  std::vector<ConfigKey> keys;

  /// Null if no key has this name or alias.
  const ConfigKey* find(std::string_view name) const;
};

const ModelFamily& gpt2_family();
const ModelFamily& bert_family();

}  // namespace composer::detail
