#include <algorithm>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/tokenizers/detail/document.h>
#include <composer/tokenizers/detail/section.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

using nlohmann::json;

constexpr std::string_view gpt2_stages = R"({
  "version": "1.0", "added_tokens": [],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
  "decoder": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true},
  "model": {"type": "BPE"}})";
constexpr std::string_view bert_stages = R"({
  "version": "1.0", "added_tokens": [],
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                 "strip_accents": null, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": {}}})";

/// Without the spaces at their ends, which no token has.
std::vector<std::string_view> lines_of(const TokenizerFile& file) {
  std::string_view text = file.bytes;
  if (!is_valid_utf8(text)) throw DataError("{} is not UTF-8; save it as that", file.path);
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    lines.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return lines;
}

/// Other classes read the same files in other ways.
void require_class(const TokenizerFiles& files, const TokenizerFile& vocabulary,
                   std::initializer_list<std::string_view> known) {
  std::string name = class_named_in(files);
  if (name.ends_with("Fast")) name.resize(name.size() - 4);
  if (name.empty() || std::ranges::find(known, name) != known.end()) return;
  throw DataError(
      "{} belongs to {}, which is supported only with a tokenizer.json; write one with "
      "save_pretrained of transformers",
      vocabulary.path, name);
}

json merges_in(const TokenizerFile& file) {
  json merges = json::array();
  int64_t number = 0;
  for (const std::string_view line : lines_of(file)) {
    ++number;
    if (line.empty() || line.starts_with("#version")) continue;
    if (std::ranges::count(line, ' ') != 1) {
      throw DataError("line {} of {} is not two tokens; correct it", number, file.path);
    }
    merges.push_back(line);
  }
  if (merges.empty()) throw DataError("{} has no merges; save or download it again", file.path);
  return merges;
}

json convert_gpt2(const TokenizerFiles& files) {
  const TokenizerFile& vocabulary = files.at(file_names::bpe_vocabulary);
  require_class(files, vocabulary, {"gpt2", "GPT2Tokenizer"});
  json document = json::parse(gpt2_stages);
  document["model"]["vocab"] = std::move(*parse_object(vocabulary));
  document["model"]["merges"] = merges_in(files.at(file_names::merges));
  return document;
}

json convert_bert(const TokenizerFiles& files) {
  const TokenizerFile& file = files.at(file_names::word_pieces);
  require_class(files, file, {"bert", "BertTokenizer", "distilbert", "DistilBertTokenizer"});
  json document = json::parse(bert_stages);
  json& vocabulary = document["model"]["vocab"];
  int64_t id = 0;
  for (const std::string_view line : lines_of(file)) vocabulary[line] = id++;
  const auto entry = [&](const char* token) {
    if (!vocabulary.contains(token)) {
      throw DataError("{} has no line {}; check that it is a BERT vocabulary", file.path, token);
    }
    return json::array({token, vocabulary[token]});
  };
  document["post_processor"] = {
      {"type", "BertProcessing"}, {"cls", entry("[CLS]")}, {"sep", entry("[SEP]")}};
  return document;
}

}  // namespace

std::shared_ptr<json> convert_older_files(const TokenizerFiles& files) {
  const bool is_berts = files.contains(file_names::word_pieces);
  return std::make_shared<json>(is_berts ? convert_bert(files) : convert_gpt2(files));
}

}  // namespace composer::detail
