#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include <composer/tokenizers/detail/stages.h>

namespace composer::detail {

/// From an object that gives each token its id.
Vocabulary read_vocabulary(const Section& section);

/// The id of each text in a vocabulary, which must stay as it is meanwhile.
class TokenIds {
 public:
  explicit TokenIds(const Vocabulary& vocabulary);

  std::optional<int32_t> find(std::string_view token) const;
  /// Fails at `place` if there is no such token.
  int32_t at(std::string_view token, const Section& place) const;

 private:
  std::unordered_map<std::string_view, int32_t> ids_;
};

}  // namespace composer::detail
