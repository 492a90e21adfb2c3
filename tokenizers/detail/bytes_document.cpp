#include <composer/tokenizers/detail/bytes_document.h>

#include <array>

#include <nlohmann/json.hpp>

#include <composer/tokenizers/detail/document.h>
#include <composer/tokenizers/detail/spellings.h>

namespace composer::detail {
namespace {

using nlohmann::json;

/// By id. transformers finds them in a text too, so they are spelt as few texts would be.
constexpr std::array special_texts{"<|pad|>", "<|begin|>", "<|end|>", "<|mask|>"};

constexpr std::string_view stages = R"({
  "version": "1.0",
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
                    "use_regex": false},
  "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false},
  "model": {"type": "BPE", "merges": []}})";
constexpr std::string_view frame_stage = R"({
  "type": "BertProcessing", "cls": ["<|begin|>", 1], "sep": ["<|end|>", 2]})";

}  // namespace

std::string bytes_document(Framing framing) {
  json document = json::parse(stages);
  if (framing == Framing::begin_and_end) document["post_processor"] = json::parse(frame_stage);
  json& vocabulary = document["model"]["vocab"];
  int64_t id = 0;
  for (const char* text : special_texts) {
    document["added_tokens"].push_back({{"id", id},
                                        {"content", text},
                                        {"special", true},
                                        {"normalized", false},
                                        {"single_word", false},
                                        {"lstrip", false},
                                        {"rstrip", false}});
    vocabulary[text] = id++;
  }
  for (const char32_t character : byte_characters) {
    std::string text;
    append_character(text, character);
    vocabulary[text] = id++;
  }
  return document.dump();
}

std::string bytes_settings(Framing framing) {
  json settings =
      json::parse(settings_text("PreTrainedTokenizerFast", byte_tokenizer()->special_ids(),
                                [](int64_t id) { return special_texts.at(id); }));
  json& inputs = settings["model_input_names"] = json::array({"input_ids", "attention_mask"});
  if (framing == Framing::begin_and_end) inputs.push_back("token_type_ids");
  return settings.dump(2) + '\n';
}

bool is_bytes_document(std::string_view text) {
  return text == bytes_document(Framing::begin_and_end) || text == bytes_document(Framing::none);
}

}  // namespace composer::detail
