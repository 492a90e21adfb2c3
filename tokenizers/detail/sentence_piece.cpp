#include <fmt/format.h>
#include <sentencepiece_processor.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/tokenizers/detail/document.h>
#include <composer/tokenizers/detail/plain_frame.h>
#include <composer/tokenizers/detail/readers.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

std::optional<int64_t> if_present(int id) {
  return id < 0 ? std::nullopt : std::optional<int64_t>(id);
}

void require_success(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw DataError("SentencePiece fails: {}; check the model", status.message());
}

class SentencePieceTokenizer final : public Tokenizer {
 public:
  explicit SentencePieceTokenizer(const TokenizerFile& file)
      : bytes_(file.bytes), fingerprint_(digest_of(file.bytes)) {
    if (!model_.LoadFromSerializedProto(bytes_).ok()) {
      throw DataError("{} is no tokenizer.json or SentencePiece model; name one, or its folder",
                      file.path);
    }
    special_ids_ = {.begin = if_present(model_.bos_id()),
                    .end = if_present(model_.eos_id()),
                    .pad = if_present(model_.pad_id()),
                    .unknown = if_present(model_.unk_id())};
    for (const char* piece : {"<mask>", "[MASK]"}) {
      if (const int id = model_.PieceToId(piece); !model_.IsUnknown(id)) special_ids_.mask = id;
    }
  }

  int64_t vocab_size() const override { return model_.GetPieceSize(); }
  SpecialIds special_ids() const override { return special_ids_; }
  std::string fingerprint() const override { return fingerprint_; }
  bool is_special(int64_t id) const override {
    return has(id) && (model_.IsControl(id) || model_.IsUnknown(id) || id == special_ids_.mask);
  }

  std::vector<int64_t> encode(std::string_view text) const override {
    if (!is_valid_utf8(text)) return encode(repair_utf8(text));
    std::vector<int> ids;
    require_success(model_.Encode(text, &ids));
    return {ids.begin(), ids.end()};
  }

  Encoding frame(std::span<const int64_t> first,
                 std::optional<std::span<const int64_t>> second) const override {
    return plain_frame(special_ids_, first, second);
  }

  std::string decode(std::span<const int64_t> ids) const override {
    std::vector<int> pieces;
    for (const int64_t id : ids) {
      if (has(id) && !is_special(id)) pieces.push_back(id);
    }
    std::string text;
    require_success(model_.Decode(pieces, &text));
    return repair_utf8(text);
  }

  void save(const std::filesystem::path& folder) const override {
    write_file(folder / file_names::sentence_piece, bytes_);
    write_file(folder / file_names::settings, settings_text(sentence_piece_class, special_ids_,
                                                            [&](int64_t id) { return piece(id); }));
  }

  std::string piece(int64_t id) const { return repair_utf8(model_.IdToPiece(id)); }

 private:
  bool has(int64_t id) const { return id >= 0 && id < vocab_size(); }

  sentencepiece::SentencePieceProcessor model_;
  SpecialIds special_ids_;
  std::string bytes_;
  std::string fingerprint_;
};

}  // namespace

std::shared_ptr<const Tokenizer> read_sentence_piece(const TokenizerFiles& files) {
  auto tokenizer = std::make_shared<SentencePieceTokenizer>(files.at(file_names::sentence_piece));
  require_settings_of(files, *tokenizer, [&](int64_t id) { return tokenizer->piece(id); });
  return tokenizer;
}

}  // namespace composer::detail
