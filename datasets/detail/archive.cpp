#include <composer/datasets/detail/archive.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include <archive.h>
#include <archive_entry.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/input_file.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

/// Takes its bytes from an InputFile, since libarchive's own gzip filter ignores the checksum.
class TarReader {
 public:
  explicit TarReader(const fs::path& path)
      : file_(path), block_(1 << 18), archive_(archive_read_new(), archive_read_free) {
    archive_read_support_format_tar(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, &read_block, nullptr));
  }
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;

  /// Moves to the next entry and returns its name, without folders.
  std::optional<std::string> next() {
    const int status = archive_read_next_header(archive_.get(), &entry_);
    if (status == ARCHIVE_EOF) return std::nullopt;
    // A warning is about an entry's attributes, such as a name in another encoding.
    if (status != ARCHIVE_WARN) check(status);
    const char* name = archive_entry_pathname(entry_);
    return name == nullptr ? "" : fs::path(name).filename().string();
  }

  std::string read_entry(int64_t max_bytes) {
    const int64_t size = archive_entry_size(entry_);
    if (size < 0 || size > max_bytes) {
      throw DataError("{} in {} is larger than the limit of {}; check that it is the right file",
                      archive_entry_pathname(entry_), file_.name(),
                      ByteSize{max_bytes}.to_string());
    }
    std::string bytes(size, '\0');
    const la_ssize_t count = archive_read_data(archive_.get(), bytes.data(), bytes.size());
    check(count);
    bytes.resize(count);
    return bytes;
  }

  /// Reads the padding after the last entry, and so reaches gzip's checksum.
  void finish() {
    while (file_.read(block_) > 0) {
    }
    file_.check_whole();
  }

 private:
  static la_ssize_t read_block(archive* /*archive*/, void* self, const void** block) noexcept {
    auto& reader = *static_cast<TarReader*>(self);
    try {
      *block = reader.block_.data();
      return reader.file_.read(reader.block_);
    } catch (...) {
      reader.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void check(int64_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status >= ARCHIVE_OK) return;
    file_.check_whole();
    const char* reason = archive_error_string(archive_.get());
    throw DataError("{} is truncated or is not a tar archive ({}); replace it with a good copy",
                    file_.name(), reason == nullptr ? "it ends early" : reason);
  }

  InputFile file_;
  std::vector<char> block_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  archive_entry* entry_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<std::string> read_from_archive(const fs::path& path, std::span<const std::string> names,
                                           int64_t max_bytes) {
  TarReader reader(path);
  std::vector<std::string> contents(names.size());
  while (const auto name = reader.next()) {
    const auto wanted = std::ranges::find(names, *name);
    if (wanted != names.end()) contents[wanted - names.begin()] = reader.read_entry(max_bytes);
  }
  reader.finish();
  for (size_t i = 0; i < names.size(); ++i) {
    if (contents[i].empty()) {
      throw DataError("{} lacks {}; check that it is the right archive", path.string(), names[i]);
    }
  }
  return contents;
}

}  // namespace composer::detail
