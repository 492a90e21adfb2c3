#include <composer/datasets/token_files.h>

#include <algorithm>
#include <system_error>

#include <composer/base/error.h>
#include <composer/datasets/detail/text/split_files.h>
#include <composer/datasets/detail/text/tokenize.h>
#include <composer/tokenizers/load.h>

namespace composer {
namespace {

detail::Reading reading_of(const TokenizeOptions& options) {
  const std::vector<std::string>& columns = options.columns;
  if (columns.size() > 2) {
    throw ConfigError("{} columns were named; name one, or a source and a target", columns.size());
  }
  if (!columns.empty() && options.line_by_line) {
    throw ConfigError("line_by_line is for plain text, which has no columns; keep one");
  }
  if (columns.size() == 2) return detail::pairs_in(columns[0], columns[1]);
  return detail::documents_in(columns.empty() ? std::nullopt : std::optional(columns[0]),
                              options.line_by_line);
}

}  // namespace

TokenCounts write_token_file(const std::filesystem::path& output, const TokenizeOptions& options) {
  if (options.inputs.empty()) throw ConfigError("there is nothing to tokenize; name some files");
  detail::TokenizeJob job{.reading = reading_of(options),
                          .tokenizer_name = options.tokenizer_name,
                          .threads = options.threads,
                          .progress = options.progress};
  const detail::FileSearch search{
      .split = options.split,
      .prefers_tokens = false,
      .takes_plain_text = job.reading.plain_text != detail::PlainText::refused};
  for (const auto& input : options.inputs) {
    for (const auto& file : detail::files_of_split(input, search)) {
      if (std::error_code ignored; std::filesystem::equivalent(file, output, ignored)) {
        throw ConfigError("{} is one of the inputs; choose another output", output.string());
      }
      job.files.push_back(file);
    }
  }
  job.tokenizer = load_tokenizer(options.tokenizer_name);
  const detail::TokenFileInfo info = detail::tokenize(job, output);
  return {info.records, info.tokens};
}

}  // namespace composer
