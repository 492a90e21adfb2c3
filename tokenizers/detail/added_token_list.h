#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <composer/tokenizers/detail/section.h>

namespace composer::detail {

/// A token is given as its text, or as an object with options.
inline std::string text_of(const Section& token) {
  return std::string(token.is_text() ? token.text() : token["content"].text());
}

/// The document's added tokens, which the other files may extend.
class AddedTokenList {
 public:
  AddedTokenList(nlohmann::json& document, const Section& section)
      : list_(document["added_tokens"]), vocabulary_(section["model"]["vocab"]) {
    if (list_.is_null()) list_ = nlohmann::json::array();
    next_id_ = vocabulary_.size();
    section["added_tokens"].for_each_item([&](const Section& token) {
      places_[text_of(token)] = count_++;
      next_id_ = std::max(next_id_, int64_t{token["id"].index()} + 1);
    });
  }

  std::optional<int64_t> find_special(std::string_view text) const {
    const auto found = places_.find(text);
    if (found == places_.end()) return std::nullopt;
    const nlohmann::json& token = list_[found->second];
    const bool is_special = token.contains("special") && token["special"] == true;
    return is_special ? std::optional(token["id"].get<int64_t>()) : std::nullopt;
  }

  std::optional<std::string> special_with_id(int64_t id) const {
    for (const auto& [text, place] : places_) {
      if (find_special(text) == id) return text;
    }
    return std::nullopt;
  }

  std::optional<int64_t> find_in_vocabulary(std::string_view text) const {
    if (!vocabulary_.is_list()) {
      const Section id = vocabulary_[text];
      return id.is_null() ? std::nullopt : std::optional<int64_t>(id.index());
    }
    for (size_t id = 0; id < vocabulary_.size(); ++id) {
      if (vocabulary_.at(id).at(0).text() == text) return id;
    }
    return std::nullopt;
  }

  /// The token's entry, which is new if it had none.
  nlohmann::json& add(const std::string& text, bool is_special) {
    if (places_.try_emplace(text, count_).second) {
      const auto id = find_in_vocabulary(text);
      list_[count_++] = {{"id", id ? *id : next_id_++},
                         {"content", text},
                         {"special", false},
                         {"normalized", !is_special},
                         {"single_word", false},
                         {"lstrip", false},
                         {"rstrip", false}};
    }
    nlohmann::json& entry = list_[places_[text]];
    if (is_special) entry["special"] = true;
    return entry;
  }

  /// With the options that it is given.
  nlohmann::json& add(const Section& token, bool is_special) {
    if (token.is_text()) return add(text_of(token), is_special);
    nlohmann::json& entry = add(text_of(token), is_special || token["special"].flag_or(false));
    for (const char* key : {"normalized", "single_word", "lstrip", "rstrip"}) {
      if (!token[key].is_null()) entry[key] = token[key].flag_or(false);
    }
    return entry;
  }

 private:
  nlohmann::json& list_;
  Section vocabulary_;
  std::map<std::string, size_t, std::less<>> places_;
  size_t count_ = 0;
  int64_t next_id_ = 0;
};

}  // namespace composer::detail
