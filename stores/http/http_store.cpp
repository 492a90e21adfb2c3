// The component for https:// and http://. Not every server sends ranges, so a file is downloaded
// whole when it is opened.
#include <cstdlib>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <composer/base/detail/component.h>
#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/stores/download/download.h>

namespace composer::detail {
namespace {

constexpr std::chrono::seconds patience(30);

/// A temporary file with no name, so that not even a killed process leaves it behind.
class DownloadedFile : public Input {
 public:
  explicit DownloadedFile(std::string name) : name_(std::move(name)) {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "composer-XXXXXX";
    if (error) fail(error.message());
    file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
    if (!file_) fail(system_reason());
    ::unlink(path.c_str());
  }

  std::string name() const override { return name_; }
  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<char> target) override {
    while (!target.empty()) {
      const ssize_t count = ::pread(file_.get(), target.data(), target.size(), offset);
      if (count < 0) fail(system_reason());
      if (count == 0) throw DataError("cannot read {}: it has only {} bytes", name_, size_);
      offset += count;
      target = target.subspan(count);
    }
  }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
      if (count < 0) fail(system_reason());
      size_ += count;
      bytes.remove_prefix(count);
    }
  }

 private:
  [[noreturn]] void fail(std::string_view reason) const {
    throw DataError("cannot keep {} in a temporary file: {}; set TMPDIR to a folder with room",
                    name_, reason);
  }

  std::string name_;
  Descriptor file_;
  int64_t size_ = 0;
};

/// Servers add a slash to a folder's address, and then show its index or forbid that.
bool is_folder(const DownloadResult& result) {
  return result.url.substr(0, result.url.find('?')).ends_with('/') &&
         (result.status == 403 ||
          (result.status == 200 && result.content_type.starts_with("text/html")));
}

class HttpStore : public Store {
 public:
  std::unique_ptr<Input> open(const std::string& url, const Progress& progress) override {
    auto file = std::make_unique<DownloadedFile>(display_location(url));
    bool knows_total = true;
    const auto receive = [&](std::string_view piece, int64_t total) {
      file->append(piece);
      knows_total = total >= 0;
      if (progress && knows_total) progress(file->size(), total);
    };
    const DownloadResult result = perform({url, receive, patience});
    if (result.status == 404 || result.status == 410 || is_folder(result)) return nullptr;
    if (!result.failure.empty()) {
      throw DataError("cannot download {}: {}", file->name(), result.failure);
    }
    if (progress && !knows_total) progress(file->size(), file->size());
    return file;
  }

  std::unique_ptr<Output> create(const std::string& url) override { refuse("write", url); }
  std::vector<std::string> list(const std::string& url) override { refuse("list", url); }
  void remove(const std::string& url) override { refuse("remove", url); }

 private:
  [[noreturn]] static void refuse(std::string_view action, const std::string& url) {
    throw DataError("cannot {} {}: HTTP only downloads files; use a path, s3:// or gs://", action,
                    display_location(url));
  }
};

void add_http_store(Extensions& extensions) {
  extensions.stores["https"] = extensions.stores["http"] = std::make_shared<HttpStore>();
}

}  // namespace
}  // namespace composer::detail

COMPOSER_COMPONENT(composer::detail::add_http_store)
