#include <composer/tokenizers/detail/document.h>

#include <array>
#include <charconv>
#include <map>

#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/tokenizers/detail/added_token_list.h>
#include <composer/tokenizers/detail/section.h>

namespace composer::detail {
namespace {

using nlohmann::json;

/// It takes a document as it is.
constexpr std::string_view plain_class = "PreTrainedTokenizerFast";

struct Role {
  std::optional<int64_t> SpecialIds::* id;
  std::string_view key;
  /// BERT's word for it.
  std::string_view other_key;
  /// Where nothing names the token. BERT's comes first.
  std::array<std::string_view, 3> usual_texts;
};

constexpr auto roles = std::to_array<Role>({
    {&SpecialIds::begin, "bos_token", "cls_token", {"[CLS]", "<s>", "<|endoftext|>"}},
    {&SpecialIds::end, "eos_token", "sep_token", {"[SEP]", "</s>", "<|endoftext|>"}},
    {&SpecialIds::pad, "pad_token", "pad_token", {"[PAD]", "<pad>"}},
    {&SpecialIds::mask, "mask_token", "mask_token", {"[MASK]", "<mask>"}},
    {&SpecialIds::unknown, "unk_token", "unk_token", {"[UNK]", "<unk>", "<|endoftext|>"}},
});

/// A file that may be missing, and then is an empty object.
struct JsonFile {
  JsonFile(const TokenizerFiles& files, std::string_view name) : path(name) {
    if (!files.contains(name)) return;
    path = files.at(name).path;
    value = std::move(*parse_object(files.at(name)));
  }
  Section operator[](std::string_view key) const { return Section(value, path)[key]; }

  std::string path;
  json value = json::object();
};

/// In the order in which `transformers` numbers new ones.
constexpr std::array token_keys{"bos_token", "eos_token", "unk_token", "sep_token",
                                "pad_token", "cls_token", "mask_token"};
constexpr std::array token_list_keys{"additional_special_tokens", "extra_special_tokens"};
constexpr const char* numbered_tokens_key = "added_tokens_decoder";

/// The older file of special tokens wins, unless the settings are of the kind that replaced it.
void take_older_special_tokens(const TokenizerFiles& files, JsonFile& settings) {
  if (!settings[numbered_tokens_key].is_null()) return;
  const JsonFile older(files, file_names::special_tokens);
  for (const char* key : token_keys) {
    if (older.value.contains(key)) settings.value[key] = older.value[key];
  }
  settings.value.insert(older.value.begin(), older.value.end());
}

/// The settings win over the stages' own options, unless their class takes the document as it is.
void apply_options(const JsonFile& settings, json& document, const Section& section) {
  if (settings["split_special_tokens"].flag_or(false)) {
    settings["split_special_tokens"].refuse("false");
  }
  const std::string_view kind = settings["tokenizer_class"].text_or("");
  if (kind == plain_class || kind == "TokenizersBackend") return;
  const auto copy = [&](const char* key, const char* stage, const char* type, const char* option) {
    if (section[stage]["type"].text_or("") != type || settings[key].is_null()) return;
    document[stage][option] = settings[key].flag_or(false);
  };
  copy("do_lower_case", "normalizer", "BertNormalizer", "lowercase");
  copy("strip_accents", "normalizer", "BertNormalizer", "strip_accents");
  copy("tokenize_chinese_chars", "normalizer", "BertNormalizer", "handle_chinese_chars");
  copy("add_prefix_space", "pre_tokenizer", "ByteLevel", "add_prefix_space");
}

/// Those that the settings list with their ids, or the file that once did.
std::map<int64_t, std::pair<std::string, Section>> numbered_tokens(const JsonFile& settings,
                                                                   const JsonFile& older) {
  std::map<int64_t, std::pair<std::string, Section>> by_id;
  if (const Section listed = settings[numbered_tokens_key]; listed.is_null()) {
    Section(older.value, older.path).for_each_member([&](std::string_view text, const Section& id) {
      by_id.insert_or_assign(id.index(), std::pair(std::string(text), id));
    });
  } else {
    listed.for_each_member([&](std::string_view number, const Section& token) {
      int64_t id = -1;
      std::from_chars(number.data(), number.data() + number.size(), id);
      by_id.insert_or_assign(id, std::pair(text_of(token), token));
    });
  }
  return by_id;
}

void add_numbered_tokens(const TokenizerFiles& files, const JsonFile& settings,
                         AddedTokenList& tokens) {
  const JsonFile older(files, file_names::added_tokens);
  const bool are_older = settings[numbered_tokens_key].is_null();
  for (const auto& [id, given] : numbered_tokens(settings, older)) {
    const auto& [text, place] = given;
    const json& entry = are_older ? tokens.add(text, false) : tokens.add(place, false);
    if (entry["id"] != id) {
      place.fail(
          fmt::format("does not fit the vocabulary, which gives '{}' the id {}; "
                      "save the tokenizer again",
                      text, entry["id"].dump()));
    }
  }
}

/// A token that is in the list keeps its options.
void add_special_token(const Section& token, AddedTokenList& tokens) {
  if (!token.is_null() && !tokens.find_special(text_of(token))) tokens.add(token, true);
}

void add_named_tokens(const JsonFile& settings, AddedTokenList& tokens) {
  for (const char* key : token_keys) add_special_token(settings[key], tokens);
  const auto add = [&](const Section& token) { add_special_token(token, tokens); };
  for (const char* key : token_list_keys) {
    const Section more = settings[key];
    if (more.is_list()) {
      more.for_each_item(add);
    } else if (!more.is_null()) {
      more.for_each_member([&](std::string_view, const Section& token) { add(token); });
    }
  }
}

/// The text of the token that plays a role which the settings say nothing of.
std::optional<std::string> guess(const Role& role, const JsonFile& model_config,
                                 const AddedTokenList& tokens, bool lists_its_tokens) {
  for (const std::string_view text : role.usual_texts) {
    if (text.empty()) continue;
    if (lists_its_tokens ? tokens.find_special(text) : tokens.find_in_vocabulary(text)) {
      return std::string(text);
    }
  }
  const auto id = model_config.value.find(std::string(role.key) + "_id");
  if (id == model_config.value.end() || !id->is_number_integer()) return std::nullopt;
  return tokens.special_with_id(id->get<int64_t>());
}

/// Also writes into the settings what they left open.
SpecialIds cast_roles(const TokenizerFiles& files, JsonFile& settings, AddedTokenList& tokens) {
  const JsonFile model_config(files, file_names::model_config);
  SpecialIds ids;
  for (const Role& role : roles) {
    if (!settings.value.contains(role.key) && !settings.value.contains(role.other_key)) {
      const auto text = guess(role, model_config, tokens, files.contains(file_names::tokenizer));
      settings.value[text == role.usual_texts[0] ? role.other_key : role.key] =
          text ? json(*text) : json();
    }
    const Section token = settings[settings[role.key].is_null() ? role.other_key : role.key];
    if (!token.is_null()) ids.*role.id = tokens.add(text_of(token), true)["id"].get<int64_t>();
  }
  return ids;
}

/// Lists the added tokens with their options, so that a folder's older files do not count, and
/// names the special ones by text alone, since `transformers` refuses objects here.
void list_tokens(const json& added_tokens, json& settings) {
  json& listed = settings[numbered_tokens_key] = json::object();
  for (json token : added_tokens) {
    const std::string id = token["id"].dump();
    token.erase("id");
    listed[id] = std::move(token);
  }
  const auto shorten = [](json& token) {
    if (token.is_object()) token = json(token["content"]);
  };
  for (const char* key : token_keys) {
    if (settings.contains(key)) shorten(settings[key]);
  }
  for (const char* key : token_list_keys) {
    if (!settings.contains(key)) continue;
    for (json& token : settings[key]) shorten(token);
  }
}

}  // namespace

std::string class_named_in(const TokenizerFiles& files) {
  const JsonFile settings(files, file_names::settings);
  const JsonFile model(files, file_names::model_config);
  return std::string(settings["tokenizer_class"].text_or(
      model["tokenizer_class"].text_or(model["model_type"].text_or(""))));
}

std::string settings_text(std::string_view class_name, const SpecialIds& ids,
                          const std::function<std::string(int64_t)>& text_of_id) {
  json settings{{"tokenizer_class", class_name}};
  for (const Role& role : roles) {
    if (const auto id = ids.*role.id) settings[role.key] = text_of_id(*id);
  }
  return settings.dump(2) + '\n';
}

void require_settings_of(const TokenizerFiles& files, const Tokenizer& tokenizer,
                         const std::function<std::string(int64_t)>& text_of_id) {
  const auto require = [&](const Section& place, std::string_view text, std::optional<int64_t> id) {
    if (id && *id >= 0 && *id < tokenizer.vocab_size() && text_of_id(*id) == text) return;
    place.fail(
        fmt::format("does not fit the SentencePiece model, where '{}' is missing or has another "
                    "role; name {} itself for its own ids, or use a tokenizer.json",
                    text, files.at(file_names::sentence_piece).path));
  };
  const JsonFile settings(files, file_names::settings);
  const JsonFile older(files, file_names::added_tokens);
  for (const Role& role : roles) {
    const Section token = settings[role.key];
    if (!token.is_null()) require(token, text_of(token), tokenizer.special_ids().*role.id);
  }
  for (const auto& [id, given] : numbered_tokens(settings, older)) {
    require(given.second, given.first, id);
  }
}

TokenizerDocument read_document(const TokenizerFiles& files) {
  const bool is_whole = files.contains(file_names::tokenizer);
  const std::string_view older = files.contains(file_names::word_pieces)
                                     ? file_names::word_pieces
                                     : file_names::bpe_vocabulary;
  const std::string& path = files.at(is_whole ? file_names::tokenizer : older).path;
  const auto document =
      is_whole ? parse_object(files.at(file_names::tokenizer)) : convert_older_files(files);
  const Section section(*document, path);

  JsonFile settings(files, file_names::settings);
  take_older_special_tokens(files, settings);
  apply_options(settings, *document, section);
  AddedTokenList tokens(*document, section);
  add_numbered_tokens(files, settings, tokens);
  add_named_tokens(settings, tokens);
  const SpecialIds special_ids = cast_roles(files, settings, tokens);

  list_tokens(document->at("added_tokens"), settings.value);
  settings.value["tokenizer_class"] = plain_class;
  settings.value.erase("auto_map");
  if (section["normalizer"]["type"].text_or("") == "BertNormalizer") {
    settings.value.emplace("model_input_names",
                           json::array({"input_ids", "token_type_ids", "attention_mask"}));
  }
  return {.path = path,
          .json = document,
          .special_ids = special_ids,
          .settings = settings.value.dump(2) + '\n',
          .asks_for_begin = settings["add_bos_token"].flag_or(false),
          .asks_for_end = settings["add_eos_token"].flag_or(false)};
}

}  // namespace composer::detail
