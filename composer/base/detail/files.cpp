#include <composer/base/detail/files.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/local_store.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace

std::string read_file(const fs::path& path, int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw DataError("cannot read {}: {}", path.string(), system_reason());
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) {
      throw DataError("cannot read {}: {}", path.string(), system_reason());
    }
    if (std::ssize(bytes) > max_bytes) {
      throw DataError("{} is larger than the limit of {}; check that it is the right file",
                      path.string(), ByteSize{max_bytes}.to_string());
    }
  }
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  const auto file = local_store()->create(path);
  file->write(bytes);
  file->finish();
}

void create_folder(const fs::path& path) {
  if (path.empty()) return;
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw DataError("cannot create the folder {}: {}", path.string(), error.message());
}

void sync_folder(const fs::path& path) {
  // A folder that may be written but not read cannot be opened, and some file systems say EINVAL.
  const Descriptor folder(::open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC));
  if (folder && ::fsync(folder.get()) != 0 && errno != EINVAL) {
    throw DataError("cannot write {}: {}", path.string(), system_reason());
  }
}

fs::path free_name(const fs::path& path) {
  std::error_code ignored;
  for (int number = 1;; ++number) {
    fs::path free = path;
    free.replace_extension(fmt::format("{}{}", number, path.extension().string()));
    if (!fs::exists(fs::symlink_status(free, ignored))) return free;
  }
}

fs::path move_aside(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return {};
  fs::path free = free_name(path);
  fs::rename(path, free, error);
  if (error) throw DataError("cannot rename {}: {}", path.string(), error.message());
  return free;
}

fs::path expand_home(std::string_view path) {
  const char* home = std::getenv("HOME");
  if (home == nullptr || (path != "~" && !path.starts_with("~/"))) return path;
  return std::string(home).append(path.substr(1));
}

fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  return (cache != nullptr && *cache != '\0' ? cache : expand_home("~/.cache")) / "composer";
}

std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace composer::detail
