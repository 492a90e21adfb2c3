#include <composer/base/detail/local_store.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>

#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/random_token.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

class LocalInput : public Input {
 public:
  LocalInput(std::string path, Descriptor file, int64_t size)
      : path_(std::move(path)), file_(std::move(file)), size_(size) {}

  std::string name() const override { return path_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<char> target) override {
    while (!target.empty()) {
      const ssize_t count = ::pread(file_.get(), target.data(), target.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) {
        throw DataError("cannot read {}: {}", path_, count == 0 ? "it shrank" : system_reason());
      }
      offset += count;
      target = target.subspan(count);
    }
  }

 private:
  std::string path_;
  Descriptor file_;
  int64_t size_;
};

class LocalOutput : public Output {
 public:
  explicit LocalOutput(fs::path path) : path_(std::move(path)) {
    create_folder(path_.parent_path());
    // Renaming over a link or a device would replace it, not write to it.
    std::error_code ignored;
    const auto status = fs::symlink_status(path_, ignored);
    if (!fs::exists(status) || fs::is_regular_file(status)) {
      // Process ids repeat among the machines that share a folder.
      draft_ = fmt::format("{}.{:.10}{}", path_.string(), random_token(), draft_suffix);
    }
    file_ = Descriptor(::open((draft_.empty() ? path_ : draft_).c_str(),
                              O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file_) fail();
  }
  ~LocalOutput() override {
    if (!draft_.empty()) ::unlink(draft_.c_str());
  }
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;

  void write(std::string_view bytes) override {
    if (gathered_.size() + bytes.size() > gathered_bytes) send(std::exchange(gathered_, {}));
    if (bytes.size() > gathered_bytes) {
      send(bytes);
    } else {
      gathered_ += bytes;
    }
  }

  void finish() override {
    send(std::exchange(gathered_, {}));
    // Pipes and terminals cannot be synchronised, and say so with EINVAL.
    if (::fsync(file_.get()) != 0 && errno != EINVAL) fail();
    if (draft_.empty()) return;
    if (std::rename(draft_.c_str(), path_.c_str()) != 0) fail();
    draft_.clear();
    sync_folder(path_.parent_path());
  }

 private:
  static constexpr size_t gathered_bytes = size_t{1} << 16;

  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail();
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  [[noreturn]] void fail() const {
    throw DataError("cannot write {}: {}", path_.string(), system_reason());
  }

  fs::path path_;
  fs::path draft_;
  Descriptor file_;
  std::string gathered_;
};

class LocalStore : public Store {
 public:
  std::unique_ptr<Input> open(const std::string& path, const Progress& /*progress*/) override {
    // Without O_NONBLOCK, a pipe that nobody writes to would hang here.
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file && (errno == ENOENT || errno == ENOTDIR)) return nullptr;
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) {
      throw DataError("cannot read {}: {}", path, system_reason());
    }
    if (S_ISDIR(status.st_mode)) return nullptr;
    if (!S_ISREG(status.st_mode)) {
      throw DataError("cannot read {}: it is a pipe or a device; copy it to a file", path);
    }
    return std::make_unique<LocalInput>(path, std::move(file), status.st_size);
  }

  std::unique_ptr<Output> create(const std::string& path) override {
    return std::make_unique<LocalOutput>(path);
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory &&
        error != std::errc::not_a_directory) {
      throw DataError("cannot list {}: {}", folder, error.message());
    }
    return names;
  }

  void remove(const std::string& path) override {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
      throw DataError("cannot remove {}: {}", path, system_reason());
    }
  }
};

}  // namespace

std::shared_ptr<Store> local_store() { return std::make_shared<LocalStore>(); }

}  // namespace composer::detail
