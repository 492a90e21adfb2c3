#include <composer/tokenizers/load.h>

#include <filesystem>
#include <map>
#include <mutex>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/stores/download/fetch.h>
#include <composer/stores/download/hub.h>
#include <composer/tokenizers/bytes.h>
#include <composer/tokenizers/detail/bytes_document.h>
#include <composer/tokenizers/detail/document.h>
#include <composer/tokenizers/detail/readers.h>

namespace composer {
namespace {

namespace fs = std::filesystem;
namespace names = detail::file_names;
using detail::TokenizerFile;
using detail::TokenizerFiles;

constexpr int64_t max_file_bytes = int64_t{256} << 20;

TokenizerFile file_at(const fs::path& path) {
  return {path, detail::read_file(path, max_file_bytes)};
}

/// The files that a folder's tokenizer, or a model's on the hub, is read from. No others are
/// downloaded. If a file was `named`, no other stands in for it.
TokenizerFiles files_of_model(const std::string& model, std::string_view named = {}) {
  TokenizerFiles files;
  const auto take = [&](std::string_view name, std::string_view as = {}) {
    const auto path = detail::find_model_file(model, name);
    if (path) files[as.empty() ? name : as] = file_at(*path);
    return path.has_value();
  };
  const auto take_main = [&](std::string_view name, std::string_view as = {}) {
    return (named.empty() || named == name) && take(name, as);
  };
  const bool is_whole = take_main(names::tokenizer);
  take(names::settings);
  take(names::model_config);
  // What was saved last wrote the settings, so they tell it from what the folder held before.
  const std::string kind = detail::class_named_in(files);
  if ((kind != detail::sentence_piece_class || !named.empty()) &&
      (is_whole || take_main(names::word_pieces) ||
       (take_main(names::bpe_vocabulary) && take(names::merges)))) {
    take(names::special_tokens);
    take(names::added_tokens);
    return files;
  }
  for (const std::string_view name :
       {names::sentence_piece, {"spiece.model"}, {"sentencepiece.bpe.model"}}) {
    if (!take_main(name, names::sentence_piece)) continue;
    if (kind.empty()) take(names::added_tokens);
    if (kind.empty() || kind == detail::sentence_piece_class) return files;
    throw DataError(
        "{} belongs to {}, whose ids in transformers may not be SentencePiece's; write a "
        "tokenizer.json with save_pretrained, or name that file for SentencePiece's own ids",
        files[names::sentence_piece].path, kind);
  }
  throw DataError(
      "{} has no tokenizer.json, vocab.txt, vocab.json with merges.txt, or SentencePiece model; "
      "name the model that the tokenizer comes from, or bytes",
      model);
}

TokenizerFiles files_of(const std::string& name) {
  const fs::path path = detail::expand_home(name);
  if (!detail::is_file(path)) {
    const fs::path ending = path.extension();
    std::error_code ignored;
    if ((ending == ".json" || ending == ".model" || ending == ".txt") &&
        !fs::is_directory(path, ignored)) {
      throw DataError("there is no tokenizer file {}; check the path", name);
    }
    return files_of_model(name);
  }
  // The files beside these say how they are meant.
  for (const auto known : {names::tokenizer, names::word_pieces, names::bpe_vocabulary}) {
    if (path.filename() == known) return files_of_model(fs::absolute(path).parent_path(), known);
  }
  TokenizerFile file = file_at(path);
  // A SentencePiece model begins with a line feed, and may go on with any byte.
  const bool is_json =
      detail::to_lower(path.extension().string()) == ".json" || file.bytes.starts_with('{');
  return {{is_json ? names::tokenizer : names::sentence_piece, std::move(file)}};
}

bool are_of_bytes(const TokenizerFiles& files) {
  return files.contains(names::tokenizer) && !files.contains(names::sentence_piece) &&
         detail::is_bytes_document(files.at(names::tokenizer).bytes);
}

}  // namespace

std::shared_ptr<const Tokenizer> load_tokenizer(const std::string& name) {
  if (name == "bytes") return byte_tokenizer();
  const TokenizerFiles files = files_of(name);
  if (are_of_bytes(files)) return byte_tokenizer();
  std::string digest;
  for (const auto& [role, file] : files) digest.append(role).append(detail::digest_of(file.bytes));

  struct Loaded {
    std::string digest;
    std::shared_ptr<const Tokenizer> tokenizer;
  };
  static std::mutex mutex;
  static std::map<std::string, Loaded> by_name;
  const std::scoped_lock lock(mutex);
  Loaded& loaded = by_name[name];
  if (loaded.digest != digest) {
    loaded.tokenizer = files.contains(names::sentence_piece) ? detail::read_sentence_piece(files)
                                                             : detail::read_hugging_face(files);
    loaded.digest = digest;
  }
  return loaded.tokenizer;
}

}  // namespace composer
