#include <composer/base/files.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include <unistd.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Returns the reason for a failure, or nothing.
std::string write_pieces(const fs::path& path, std::span<const std::string_view> pieces) {
  const File file(std::fopen(path.c_str(), "wbe"));
  if (!file) return system_reason();
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) {
      return system_reason();
    }
  }
  if (std::fflush(file.get()) != 0) return system_reason();
  // Pipes and terminals cannot be synchronised, and say so with EINVAL.
  if (::fsync(::fileno(file.get())) != 0 && errno != EINVAL) return system_reason();
  return {};
}

std::string replace_with(const fs::path& path, std::span<const std::string_view> pieces) {
  static std::atomic<int> writes = 0;
  const fs::path draft = fmt::format("{}.{}-{}.tmp", path.string(), ::getpid(), writes++);
  std::string failure = write_pieces(draft, pieces);
  if (failure.empty() && std::rename(draft.c_str(), path.c_str()) != 0) failure = system_reason();
  if (!failure.empty()) ::unlink(draft.c_str());
  return failure;
}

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

void write_file(const fs::path& path, std::span<const std::string_view> pieces) {
  create_folder(path.parent_path());
  // Renaming over a link or a device would replace it, not write to it.
  std::error_code ignored;
  const auto status = fs::symlink_status(path, ignored);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);
  const std::string failure = in_place ? write_pieces(path, pieces) : replace_with(path, pieces);
  if (!failure.empty()) throw DataError("cannot write {}: {}", path.string(), failure);
}

void write_file(const fs::path& path, std::string_view bytes) {
  write_file(path, std::span(&bytes, 1));
}

void create_folder(const fs::path& path) {
  if (path.empty()) return;
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw DataError("cannot create the folder {}: {}", path.string(), error.message());
}

fs::path move_aside(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return {};
  for (int number = 1;; ++number) {
    fs::path free = path;
    free.replace_extension(fmt::format("{}{}", number, path.extension().string()));
    if (fs::exists(free, error)) continue;
    fs::rename(path, free, error);
    if (error) throw DataError("cannot rename {}: {}", path.string(), error.message());
    return free;
  }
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

}  // namespace composer
