#include <composer/datasets/detail/text/tokenize.h>

#include <algorithm>
#include <deque>
#include <future>
#include <optional>
#include <system_error>
#include <utility>

#include <composer/base/detail/machine.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/read_texts.h>
#include <composer/datasets/detail/text/token_writer.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Ids = std::vector<int64_t>;

int64_t size_of(const fs::path& path) {
  std::error_code unknown;
  const uintmax_t bytes = fs::file_size(path, unknown);
  return unknown ? 0 : static_cast<int64_t>(bytes);
}

TokenRun encode(const Tokenizer& tokenizer, const std::vector<Piece>& pieces) {
  const std::optional<int64_t> separator = tokenizer.special_ids().end;
  TokenRun run;
  const auto append = [&](const Ids& ids) {
    run.ids.insert(run.ids.end(), ids.begin(), ids.end());
  };
  for (const Piece& piece : pieces) {
    if (const auto* text = std::get_if<std::string>(&piece.content)) {
      append(tokenizer.encode(*text));
      if (piece.ends_text && separator) run.ids.push_back(*separator);
    } else {
      append(std::get<Ids>(piece.content));
    }
    if (piece.ends_text) run.ends.push_back(std::ssize(run.ids));
    if (piece.label) run.labels.push_back(*piece.label);
  }
  return run;
}

/// Encodes pieces on several threads, and writes them in the order in which they came.
class Pipeline {
 public:
  Pipeline(const Tokenizer& tokenizer, TokenWriter& writer, int threads)
      : tokenizer_(tokenizer), writer_(writer), threads_(threads) {}

  /// Returns whether that filled a thread's share.
  bool add(Piece piece) {
    const auto* text = std::get_if<std::string>(&piece.content);
    bytes_ +=
        sizeof(Piece) +
        (text != nullptr ? text->size() : std::get<Ids>(piece.content).size() * sizeof(int64_t));
    gathered_.push_back(std::move(piece));
    if (bytes_ < piece_bytes) return false;
    start();
    return true;
  }

  void finish() {
    start();
    while (!running_.empty()) write_oldest();
  }

 private:
  void start() {
    if (running_.size() == threads_) write_oldest();
    running_.push_back(std::async(std::launch::async, encode, std::cref(tokenizer_),
                                  std::exchange(gathered_, {})));
    bytes_ = 0;
  }

  void write_oldest() {
    writer_.append(running_.front().get());
    running_.pop_front();
  }

  const Tokenizer& tokenizer_;
  TokenWriter& writer_;
  size_t threads_;
  std::vector<Piece> gathered_;
  size_t bytes_ = 0;
  std::deque<std::future<TokenRun>> running_;
};

}  // namespace

TokenFileInfo tokenize(const TokenizeJob& job, const fs::path& output) {
  const Tokenizer& tokenizer = *job.tokenizer;
  int64_t total = 0;
  for (const fs::path& file : job.files) total += size_of(file);
  const auto report = [&](int64_t done) {
    if (job.progress) job.progress(std::min(done, total), total);
  };

  TokenWriter writer(output, tokenizer.vocab_size());
  Pipeline pipeline(tokenizer, writer, job.threads > 0 ? job.threads : available_cpus());
  std::optional<bool> pretokenized;
  int64_t done = 0;
  report(done);
  for (const fs::path& file : job.files) {
    read_texts(file, job.reading, tokenizer, [&](Piece piece, int64_t position) {
      const bool has_ids = std::holds_alternative<Ids>(piece.content);
      if (std::exchange(pretokenized, has_ids) == !has_ids) {
        throw DataError("{} brings both text and ids into one corpus; keep to one", file.string());
      }
      if (pipeline.add(std::move(piece))) report(done + position);
    });
    done += size_of(file);
  }
  pipeline.finish();
  if (!pretokenized) {
    throw DataError("there is no text in {}{}; check that it is the right file",
                    job.files.front().string(), job.files.size() > 1 ? " or the others" : "");
  }
  report(total);
  return writer.finish({.tokenizer_name = job.tokenizer_name,
                        .tokenizer_fingerprint = tokenizer.fingerprint(),
                        .sources = job.sources,
                        .texts_per_record = std::ssize(job.reading.texts),
                        .has_labels = !job.reading.label.empty(),
                        .separator = *pretokenized ? -1 : tokenizer.special_ids().end.value_or(-1),
                        .pretokenized = *pretokenized});
}

}  // namespace composer::detail
