#include <composer/checkpoint/detail/claim.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/random_token.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

// A process that was just killed holds its locks until its memory is released.
constexpr double patience_seconds = 2;
constexpr int64_t token_length = 32;

/// The file that the owner of a token keeps locked while it lives.
fs::path sign_of_life(const std::string& token) {
  return fs::temp_directory_path() / fmt::format("composer-{}.lock", token);
}

}  // namespace

Claim::Claim(std::string folder)
    : folder_(std::move(folder)), lock_file_(join_location(folder_, ".lock")) {
  if (is_url(folder_) || !lock(lock_file_)) sign();
}

Claim::~Claim() {
  std::error_code ignored;
  if (!token_.empty()) fs::remove(sign_of_life(token_), ignored);
}

bool Claim::lock(const fs::path& path) {
  locked_ = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!locked_) throw DataError("cannot write {}: {}", path.string(), system_reason());
  for (const Stopwatch watch; ::flock(locked_.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return false;
    if (watch.seconds() > patience_seconds) {
      throw DataError("another run is saving to {}; stop it, or choose another folder",
                      display_location(folder_));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

void Claim::sign() {
  std::error_code ignored;
  if (const std::string last = owner(); !last.empty() && fs::exists(sign_of_life(last), ignored)) {
    lock(sign_of_life(last));
    fs::remove(sign_of_life(last), ignored);
  }
  const std::string token = random_token();
  const auto file = store_for(lock_file_)->create(lock_file_);
  file->write(token);
  file->finish();
  lock(sign_of_life(token));
  token_ = token;
}

std::string Claim::owner() const {
  const auto file = store_for(lock_file_)->open(lock_file_, {});
  if (!file || file->size() != token_length) return {};
  std::string token = file->read_text(0, token_length);
  return token.find_first_not_of("0123456789abcdef") == std::string::npos ? token : "";
}

void Claim::check() {
  struct stat held{};
  if (token_.empty() && ::fstat(locked_.get(), &held) == 0 && held.st_nlink == 0) {
    create_folder(folder_);
    lock(lock_file_);
  }
  if (token_.empty()) return;
  if (const std::string token = owner(); !token.empty() && token != token_) {
    throw DataError("another run has taken over {}, so this one stops; give each its own folder",
                    display_location(folder_));
  }
}

}  // namespace composer::detail
