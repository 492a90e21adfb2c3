#include <composer/datasets/detail/text/token_format.h>

#include <nlohmann/json.hpp>

namespace composer::detail {

using nlohmann::json;

// NOLINTNEXTLINE(modernize-type-traits): the library's macro.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TokenFileInfo, tokenizer_name, tokenizer_fingerprint, sources,
                                   records, texts_per_record, tokens, largest_id, has_labels,
                                   separator, pretokenized)

std::string TokenFileInfo::to_json() const {
  // A tokenizer's name may be a path that is not UTF-8.
  return json(*this).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::optional<TokenFileInfo> TokenFileInfo::from_json(std::string_view text) try {
  return json::parse(text).get<TokenFileInfo>();
} catch (const json::exception&) {
  return std::nullopt;
}

}  // namespace composer::detail
