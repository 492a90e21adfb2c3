#include <composer/datasets/detail/text/token_cache.h>

#include <cerrno>
#include <optional>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/error.h>
#include <composer/base/files.h>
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
    stamps += fmt::format(
        "{} {}\n", fs::file_size(file, error),
        static_cast<int64_t>(fs::last_write_time(file, error).time_since_epoch().count()));
  }
  return md5_of(stamps);
}

std::optional<TokenFile> open_if_current(const fs::path& path, const std::string& sources) try {
  TokenFile file(path);
  return file.info().sources == sources ? std::optional(file) : std::nullopt;
} catch (const DataError&) {
  return std::nullopt;
}

/// Empty if the file system has no locks. Each process then writes a draft of its own.
Descriptor lock(const fs::path& path) try {
  create_folder(path.parent_path());
  Descriptor file(::open((path.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file)
    throw DataError("cannot write in {}: {}", path.parent_path().string(), system_reason());
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return Descriptor();
  }
  return file;
} catch (const DataError& cause) {
  throw DataError("{}; set cache_dir to a folder for the tokenized text", cause.what());
}

/// Those of a process that was killed.
void remove_drafts(const fs::path& path) {
  const auto store = store_for(path);
  for (const std::string& name : store->list(path.parent_path())) {
    if (name.starts_with(path.filename().string()) && name.ends_with(draft_suffix)) {
      store->remove(path.parent_path() / name);
    }
  }
}

}  // namespace

TokenFile cached_tokens(TokenizeJob job, const fs::path& folder) {
  job.sources = stamp_of(job.files);
  const fs::path path = folder / name_of(job);
  if (auto file = open_if_current(path, job.sources)) return *file;
  const Descriptor turn = lock(path);
  if (auto file = open_if_current(path, job.sources)) return *file;
  if (turn) remove_drafts(path);
  tokenize(job, path);
  return TokenFile(path);
}

}  // namespace composer::detail
