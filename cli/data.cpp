#include <cstdio>
#include <system_error>

#include <fmt/format.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/callbacks/loggers/detail/terminal.h>
#include <composer/cli/command_line.h>
#include <composer/cli/data_vocab.h>
#include <composer/cli/unless_stopped.h>
#include <composer/datasets/token_files.h>

namespace composer::cli {
namespace {

constexpr int max_threads = 1024;

std::string data_usage() {
  return fmt::format(
      "Usage: {} data COMMAND\n\nCommands:\n"
      "  tokenize  Turn text into a token file, which the text datasets map into memory\n"
      "  vocab     Give the entities in Parquet files their rows in an embedding table\n",
      program_name());
}

/// A bar on a terminal, and now and then a line elsewhere.
class ReadingProgress {
 public:
  ReadingProgress() = default;
  ReadingProgress(const ReadingProgress&) = delete;
  ReadingProgress& operator=(const ReadingProgress&) = delete;
  ~ReadingProgress() {
    if (on_terminal_) detail::put(stderr, detail::erase_line);
  }

  /// The total of a pipe is 0.
  void show(int64_t done, int64_t total) {
    if (total == 0 || since_update_.seconds() < (on_terminal_ ? 0.1 : 5)) return;
    since_update_.lap();
    const double share = static_cast<double>(done) / total;
    const std::string status = fmt::format("{:3.0f}%  {} of {}  {}/s", share * 100,
                                           detail::format_bytes(done), detail::format_bytes(total),
                                           detail::format_bytes(done / since_start_.seconds()));
    if (!on_terminal_) {
      detail::put(stderr, fmt::format("tokenizing {}\n", status));
      return;
    }
    constexpr int width = 20;
    const std::string bar(static_cast<size_t>(share * width), '=');
    const std::string line = fmt::format("tokenizing [{:<{}}] {}", bar, width, status);
    // A line that wraps could not be drawn over.
    detail::put(stderr,
                fmt::format("{}{:.{}}", detail::erase_line, line, detail::width_of(stderr) - 1));
  }

 private:
  bool on_terminal_ = detail::is_terminal(stderr);
  detail::Stopwatch since_start_;
  detail::Stopwatch since_update_;
};

std::filesystem::path output_of(const CommandLine& line) {
  std::filesystem::path output = detail::expand_home(line.value("output").value_or(""));
  if (output.extension() != ".tokens" || detail::is_url(output.string())) {
    throw ConfigError("tokenize writes a local token file; give --output NAME.tokens");
  }
  // If it were only renamed, a dataset that names its folder would read both.
  if (std::error_code ignored; exists(symlink_status(output, ignored))) {
    throw ConfigError("{} exists; remove it, or choose another --output", output.string());
  }
  return output;
}

TokenizeOptions tokenize_options(const CommandLine& line) {
  TokenizeOptions options{.tokenizer_name = line.value("tokenizer").value_or(""),
                          .columns = line.values("column"),
                          .line_by_line = line.has("line_by_line"),
                          .threads = line.integer("threads", 0)};
  for (const std::string& word : line.operands())
    options.inputs.push_back(detail::expand_home(word));
  options.split = line.value("split").value_or(options.split);
  if (options.tokenizer_name.empty()) {
    throw ConfigError("tokenize needs --tokenizer NAME; `bytes` is one that needs no files");
  }
  if (options.threads < 0 || options.threads > max_threads) {
    throw ConfigError("--threads is {}; give 1 to {}, or 0 for one on each CPU", options.threads,
                      max_threads);
  }
  return options;
}

TokenCounts write_with_progress(const std::filesystem::path& output, TokenizeOptions options) {
  ReadingProgress progress;
  options.progress = [&](int64_t done, int64_t total) {
    throw_if_stopped();
    progress.show(done, total);
  };
  return write_token_file(output, options);
}

int tokenize(const Registry& registry, const Words& words) {
  using enum Option::Value;
  const CommandLine line(
      "data tokenize",
      "Writes a token file. An INPUT is a file of text, JSON Lines, TSV, Parquet or Arrow, or a "
      "folder.",
      {{"output", "The file to write, which ends in .tokens", required, "FILE", 'o'},
       {"tokenizer", "`bytes`, a tokenizer's file or folder, or a model on the Hugging Face hub",
        required, "NAME"},
       {"split", "Which of a folder's files to read; train by default", required, "NAME"},
       {"column", "The documents' column; `text` by default. Twice for a source and a target",
        required, "NAME"},
       {"line_by_line", "Each line of plain text is a document, and not the whole file"},
       {"threads", "How many encode; one on each CPU by default", required, "N"}},
      words, "INPUT...");
  if (line.print_help(registry)) return 0;
  const TokenizeOptions options = tokenize_options(line);
  const std::filesystem::path output = output_of(line);
  return unless_stopped([&] {
    const auto [records, tokens] = write_with_progress(output, options);
    fmt::print("Wrote {} tokens in {} {}{} to {}\n", tokens, records,
               options.columns.size() == 2 ? "pair" : "document", records == 1 ? "" : "s",
               output.string());
  });
}

}  // namespace

int data(const Registry& registry, const Words& words) {
  if (words.empty()) throw ConfigError("data needs a command\n{}", data_usage());
  const Words rest(words.begin() + 1, words.end());
  if (words.front() == "tokenize") return tokenize(registry, rest);
  if (words.front() == "vocab") return data_vocab(registry, rest);
  if (words != Words{"--help"} && words != Words{"-h"}) {
    throw ConfigError("data has no command '{}'\n{}", words.front(), data_usage());
  }
  fmt::print("{}", data_usage());
  return 0;
}

}  // namespace composer::cli
