#include <composer/datasets/detail/text/token_cache.h>

#include <optional>
#include <system_error>

#include <composer/base/error.h>
#include <composer/datasets/detail/cache_file.h>
#include <composer/datasets/detail/download.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

/// It does not depend on the files' contents, so that new tokens take the place of stale ones.
std::string name_of(const TokenizeJob& job) {
  std::string identity =
      fmt::format("{} {} {} {}", TokenFileHeader().version, job.tokenizer->fingerprint(),
                  job.tokenizer->special_ids().end.value_or(-1), job.reading.signature());
  std::error_code ignored;
  for (const fs::path& file : job.files) {
    identity.append(1, '\0').append(fs::absolute(file, ignored).lexically_normal());
  }
  return md5_of(identity) + ".tokens";
}

std::string stamp_of(const std::vector<fs::path>& files) {
  std::string stamps;
  for (const fs::path& file : files) {
    std::error_code error;
    if (!fs::is_regular_file(file, error)) {
      throw DataError("cannot read {}: it is no ordinary file; pipe it to `composer data tokenize`",
                      file.string());
    }
    stamps += size_and_time(file);
  }
  return md5_of(stamps);
}

std::optional<TokenFile> open_if_current(const fs::path& path, const std::string& sources) try {
  TokenFile file(path);
  return file.info().sources == sources ? std::optional(file) : std::nullopt;
} catch (const DataError&) {
  return std::nullopt;
}

}  // namespace

TokenFile cached_tokens(TokenizeJob job, const fs::path& folder) {
  job.sources = stamp_of(job.files);
  const fs::path path = folder / name_of(job);
  if (auto file = open_if_current(path, job.sources)) return *file;
  const Descriptor turn = lock_cache_file(path, "the tokenized text");
  if (auto file = open_if_current(path, job.sources)) return *file;
  tokenize(job, path);
  return TokenFile(path);
}

}  // namespace composer::detail
