#include <composer/datasets/detail/cache_file.h>

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

void remove_drafts(const fs::path& path) {
  const auto store = store_for(path);
  for (const std::string& name : store->list(path.parent_path())) {
    if (name.starts_with(path.filename().string()) && name.ends_with(draft_suffix)) {
      store->remove(path.parent_path() / name);
    }
  }
}

}  // namespace

std::string size_and_time(const fs::path& file) {
  std::error_code ignored;
  return fmt::format(
      "{} {}\n", fs::file_size(file, ignored),
      static_cast<int64_t>(fs::last_write_time(file, ignored).time_since_epoch().count()));
}

Descriptor lock_cache_file(const fs::path& path, std::string_view contents) try {
  create_folder(path.parent_path());
  Descriptor file(::open((path.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) {
    throw DataError("cannot write in {}: {}", path.parent_path().string(), system_reason());
  }
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return Descriptor();
  }
  remove_drafts(path);
  return file;
} catch (const DataError& cause) {
  throw DataError("{}; set cache_dir to a folder for {}", cause.what(), contents);
}

}  // namespace composer::detail
