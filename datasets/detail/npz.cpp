#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include <composer/base/error.h>
#include <composer/datasets/detail/input_file.h>
#include <composer/datasets/detail/npy.h>

namespace composer::detail {

NamedTensors read_npz(const std::filesystem::path& path,
                      const std::function<bool(const std::string&)>& wanted) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  const auto check = [&](bool ok) {
    if (ok) return;
    const char* reason = archive_error_string(zip.get());
    throw DataError("{} is damaged ({}); replace it with a good copy", path.string(),
                    reason == nullptr ? "an array has the wrong length" : reason);
  };
  const auto read = [&](std::span<char> target) {
    check(archive_read_data(zip.get(), target.data(), target.size()) == std::ssize(target));
  };
  const int64_t most_bytes = InputFile(path).most_bytes();
  archive_read_support_format_zip_seekable(zip.get());
  check(archive_read_open_filename(zip.get(), path.c_str(), 1 << 18) == ARCHIVE_OK);

  NamedTensors arrays;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF;) {
    // A warning is about a name that the locale cannot spell.
    check(status >= ARCHIVE_WARN);
    const char* stored_name = archive_entry_pathname(entry);
    std::filesystem::path name = stored_name == nullptr ? "" : stored_name;
    if (name.extension() != ".npy") continue;
    at::Tensor& array = arrays[name.replace_extension()];
    if (!wanted(name)) continue;
    const int64_t size = archive_entry_size(entry);
    check(size <= most_bytes);
    array = read_npy(fmt::format("'{}' in {}", name.string(), path.string()), size, read);
    // Only a read past the end checks the checksum.
    char extra = 0;
    check(archive_read_data(zip.get(), &extra, 1) == 0);
  }
  if (arrays.empty()) {
    throw DataError("{} is a zip archive without .npy files; write it with numpy.savez",
                    path.string());
  }
  return arrays;
}

}  // namespace composer::detail
