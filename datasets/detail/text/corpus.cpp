#include <composer/datasets/detail/text/corpus.h>

#include <algorithm>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/file_format.h>
#include <composer/datasets/detail/text/split_files.h>
#include <composer/datasets/detail/text/token_cache.h>
#include <composer/hparams/detail/wording.h>
#include <composer/tokenizers/load.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view or_synthetic = "or set use_synthetic: true to train on random ids";

std::vector<fs::path> find_files(std::string_view dataset, const TextFiles& files,
                                 const Reading& reading) try {
  if (files.datadir.empty()) {
    throw ConfigError("{} reads local files; set datadir, {}", dataset, or_synthetic);
  }
  const FileSearch search{.split = files.split,
                          .prefers_tokens = reading.label.empty(),
                          .takes_plain_text = reading.plain_text != PlainText::refused};
  std::vector<fs::path> found;
  for (const fs::path& path : files.datadir) {
    for (fs::path& file : files_of_split(path, search)) found.push_back(std::move(file));
  }
  return found;
} catch (const DataError& cause) {
  throw DataError("{}: {}; check datadir, {}", dataset, cause.what(), or_synthetic);
}

size_t part_at(const std::vector<int64_t>& firsts, int64_t place) {
  return std::ranges::upper_bound(firsts, place) - firsts.begin() - 1;
}

}  // namespace

Corpus::Corpus(std::string_view dataset, const TextFiles& files, const Reading& reading)
    : texts_per_record_(std::ssize(reading.texts)) {
  const std::vector<fs::path> paths = find_files(dataset, files, reading);
  if (!files.tokenizer_name) {
    throw ConfigError("{} needs tokenizer_name; `bytes` is one that needs no files", dataset);
  }
  tokenizer_ = load_tokenizer(*files.tokenizer_name);
  const fs::path cache =
      files.cache_dir ? expand_home(files.cache_dir->string()) : cache_folder() / "tokens";
  const auto holds_tokens = [](const fs::path& path) {
    return format_of(path) == FileFormat::tokens;
  };
  for (auto first = paths.begin(); first != paths.end();) {
    const auto last = std::find_if(first, paths.end(), holds_tokens);
    const TokenizeJob job{.files = {first, last},
                          .reading = reading,
                          .tokenizer_name = *files.tokenizer_name,
                          .tokenizer = tokenizer_,
                          .progress = files.progress};
    add(first == last ? TokenFile(*first) : cached_tokens(job, cache), reading, job.tokenizer_name);
    first = std::max(first + 1, last);
  }
}

void Corpus::add(TokenFile part, const Reading& reading, const std::string& tokenizer_name) {
  const TokenFileInfo& info = part.info();
  if (info.tokenizer_fingerprint != tokenizer_->fingerprint()) {
    throw DataError(
        "{} was made by the tokenizer {}, and {} gives other ids; change tokenizer_name, or "
        "tokenize the text again",
        part.name(), quote(info.tokenizer_name), quote(tokenizer_name));
  }
  // A tokenizer's settings choose its end id, and are no part of its fingerprint.
  if (!info.pretokenized && info.separator != tokenizer_->special_ids().end.value_or(-1)) {
    throw DataError(
        "{} was made by the tokenizer {}, and {} ends a text with another id; check its eos_token, "
        "or tokenize the text again",
        part.name(), quote(info.tokenizer_name), quote(tokenizer_name));
  }
  if (info.texts_per_record != texts_per_record_ || info.has_labels == reading.label.empty()) {
    throw DataError("{} holds {}, which this dataset does not read; name the text itself",
                    part.name(),
                    info.has_labels              ? "labelled texts"
                    : info.texts_per_record == 1 ? "single documents"
                                                 : "pairs of texts");
  }
  if (!parts_.empty() && info.pretokenized != pretokenized()) {
    throw DataError("of {} and {}, one was made from text and one from ids; keep to one kind",
                    parts_.front().name(), part.name());
  }
  first_texts_.push_back(first_texts_.back() + info.texts());
  first_tokens_.push_back(first_tokens_.back() + info.tokens);
  parts_.push_back(std::move(part));
}

void Corpus::check_vocabulary(int64_t size, int64_t also) const {
  int64_t largest = also;
  for (const TokenFile& part : parts_) largest = std::max(largest, part.info().largest_id);
  if (largest < size) return;
  throw ConfigError(
      "the dataset has the token id {}, but the model's vocab_size is {}; raise it to the "
      "tokenizer's {}, or give the dataset the model's tokenizer",
      largest, size, tokenizer_->vocab_size());
}

std::pair<const TokenFile&, int64_t> Corpus::locate(int64_t text) const {
  const size_t part = part_at(first_texts_, text);
  return {parts_[part], text - first_texts_[part]};
}

Extent Corpus::extent_of(int64_t text) const {
  const size_t part = part_at(first_texts_, text);
  const Extent own = parts_[part].extent_of(text - first_texts_[part]);
  return {first_tokens_[part] + own.begin, first_tokens_[part] + own.end};
}

int64_t Corpus::text_at(int64_t token) const {
  const size_t part = part_at(first_tokens_, token);
  return first_texts_[part] + parts_[part].text_at(token - first_tokens_[part]);
}

void Corpus::copy(int64_t first_token, std::span<int64_t> ids) const {
  while (!ids.empty()) {
    const size_t part = part_at(first_tokens_, first_token);
    const int64_t count = std::min(std::ssize(ids), first_tokens_[part + 1] - first_token);
    parts_[part].copy(first_token - first_tokens_[part], ids.first(count));
    first_token += count;
    ids = ids.subspan(count);
  }
}

int64_t Corpus::length_of(int64_t text) const {
  const auto [part, own] = locate(text);
  return part.extent_of(own).size() - part.info().separator_size();
}

std::vector<int64_t> Corpus::ids_of(int64_t text, int64_t most) const {
  std::vector<int64_t> ids(std::min(length_of(text), most));
  copy(extent_of(text).begin, ids);
  return ids;
}

double Corpus::label(int64_t record) const {
  const auto [part, own] = locate(record * texts_per_record_);
  return part.label(own / texts_per_record_);
}

}  // namespace composer::detail
