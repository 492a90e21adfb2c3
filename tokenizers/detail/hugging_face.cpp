// Runs the stages of a tokenizer.json.
#include <array>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/tokenizers/detail/added_tokens.h>
#include <composer/tokenizers/detail/document.h>
#include <composer/tokenizers/detail/readers.h>
#include <composer/tokenizers/detail/stages.h>
#include <composer/tokenizers/detail/utf8.h>
#include <composer/tokenizers/detail/word_cache.h>

namespace composer::detail {
namespace {

WordModel read_model(const Section& model) {
  if (model.is_null()) model.fail("is missing; check that this is a tokenizer.json");
  // Older files leave the type out.
  const std::string_view type = model["type"].text_or(!model["merges"].is_null() ? "BPE"
                                                      : model["vocab"].is_list() ? "Unigram"
                                                                                 : "WordPiece");
  if (type == "BPE") return read_bpe(model);
  if (type == "WordPiece") return read_word_piece(model);
  if (type == "Unigram") return read_unigram(model);
  model["type"].refuse("BPE, WordPiece or Unigram");
}

class HuggingFaceTokenizer final : public Tokenizer {
 public:
  explicit HuggingFaceTokenizer(const TokenizerDocument& document)
      : special_ids_(document.special_ids), settings_(document.settings) {
    // Unlike the file's bytes, the options as they are read do not depend on what wrote them.
    std::string options;
    const Section noted(*document.json, document.path, &options);
    model_ = read_model(noted["model"]);
    normalize_ = read_normalizer(noted["normalizer"]);
    pre_tokenize_ = read_pre_tokenizer(noted["pre_tokenizer"]);
    use(read_added_tokens(noted["added_tokens"], model_.vocabulary));

    const Section root(*document.json, document.path);
    // Datasets truncate and pad by their own keys.
    root.allow_only({"version", "truncation", "padding", "added_tokens", "normalizer",
                     "pre_tokenizer", "model", "post_processor", "decoder"});
    post_process_ = read_post_processor(root["post_processor"], vocab_size());
    decode_ = read_decoder(root["decoder"]);
    json_ = root.dump();

    const std::array<int64_t, 1> text{-1};
    const Ids single = post_process_(text, std::nullopt).ids;
    if (single.empty() || (document.asks_for_begin && single.front() != special_ids_.begin) ||
        (document.asks_for_end && single.back() != special_ids_.end)) {
      root["post_processor"].fail(
          "adds less than add_bos_token or add_eos_token of tokenizer_config.json ask for; make "
          "them agree");
    }
    fingerprint_ = digest_of(fmt::format("{}{}{}", options, single, post_process_(text, text).ids));
  }

  int64_t vocab_size() const override { return std::ssize(model_.vocabulary); }
  SpecialIds special_ids() const override { return special_ids_; }
  bool is_special(int64_t id) const override { return has(id) && is_special_[id]; }
  std::string fingerprint() const override { return fingerprint_; }

  std::vector<int64_t> encode(std::string_view text) const override {
    if (!is_valid_utf8(text)) return encode(repair_utf8(text));
    Ids ids;
    const TakeText take_word = [&](std::string_view word) { cache_.encode(model_, word, ids); };
    const TakeText take_normalized = [&](std::string_view part) { pre_tokenize_(part, take_word); };
    raw_tokens_.split(text, ids, [&](std::string_view part) {
      const std::string normalized = normalize_ ? normalize_(part) : "";
      normalized_tokens_.split(normalize_ ? normalized : part, ids, take_normalized);
    });
    return ids;
  }

  Encoding frame(std::span<const int64_t> first,
                 std::optional<std::span<const int64_t>> second) const override {
    return post_process_(first, second);
  }

  std::string decode(std::span<const int64_t> ids) const override {
    std::string bytes;
    bool is_first = true;
    for (const int64_t id : ids) {
      if (!has(id) || is_special_[id] || model_.vocabulary[id].empty()) continue;
      decode_(model_.vocabulary[id], std::exchange(is_first, false), bytes);
    }
    return repair_utf8(bytes);
  }

  void save(const std::filesystem::path& folder) const override {
    write_file(folder / file_names::tokenizer, json_);
    write_file(folder / file_names::settings, settings_);
  }

 private:
  bool has(int64_t id) const { return id >= 0 && id < vocab_size(); }

  void use(std::vector<AddedToken> tokens) {
    is_special_.resize(model_.vocabulary.size());
    std::vector<AddedToken> raw;
    std::vector<AddedToken> normalized;
    for (AddedToken& token : tokens) {
      is_special_[token.id] = token.is_special;
      if (token.is_normalized && normalize_) {
        token.text = normalize_(token.text);
        // Hugging Face also decodes it so.
        model_.vocabulary[token.id] = token.text;
      }
      (token.is_normalized ? normalized : raw).push_back(std::move(token));
    }
    raw_tokens_ = AddedTokenFinder(std::move(raw));
    normalized_tokens_ = AddedTokenFinder(std::move(normalized));
  }

  // In the order in which a text meets them.
  AddedTokenFinder raw_tokens_;
  Normalizer normalize_;
  AddedTokenFinder normalized_tokens_;
  PreTokenizer pre_tokenize_;
  WordCache cache_;
  WordModel model_;
  PostProcessor post_process_;
  Decoder decode_;

  SpecialIds special_ids_;
  std::vector<bool> is_special_;
  std::string fingerprint_;
  std::string json_;
  std::string settings_;
};

}  // namespace

std::shared_ptr<const Tokenizer> read_hugging_face(const TokenizerFiles& files) {
  return std::make_shared<HuggingFaceTokenizer>(read_document(files));
}

}  // namespace composer::detail
