#include <composer/cli/run_folder.h>

#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>

#include <composer/base/detail/files.h>
#include <composer/cli/command_line.h>

namespace composer::cli {

RunFolder::RunFolder(std::filesystem::path path) : path_(std::move(path)) {
  detail::create_folder(path_);
  locked_ = detail::Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (::flock(locked_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw DataError("another run is writing to {}; stop it, or choose another run_name",
                    path_.string());
  }
}

void RunFolder::record_config(const std::string& config) const {
  const std::filesystem::path file = path_ / "config.yaml";
  std::error_code ignored;
  if (file_size(file, ignored) == config.size() &&
      detail::read_file(file, std::ssize(config)) == config) {
    return;
  }
  make_room_for(file);
  detail::write_file(file, config);
}

}  // namespace composer::cli
