#include <composer/callbacks/loggers/detail/log_file.h>

#include <system_error>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {

LogFile::LogFile(std::filesystem::path path) : path_(std::move(path)) {
  create_folder(path_.parent_path());
  stream_.open(path_, std::ios::binary | std::ios::app);
  if (!stream_) throw DataError("cannot write {}: {}", path_.string(), system_reason());
}

void LogFile::append(std::string_view bytes) {
  stream_.clear();
  if (!(stream_ << bytes << std::flush)) {
    throw DataError("cannot write {}: {}", path_.string(), system_reason());
  }
}

bool is_plain_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(std::filesystem::symlink_status(path, ignored));
}

}  // namespace composer::detail
