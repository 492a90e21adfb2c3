#include <composer/datasets/detail/input_file.h>

#include <algorithm>
#include <limits>
#include <system_error>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t block_bytes = 1 << 17;

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.string()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw DataError("cannot read {}: {}", name_, system_reason());
  gzbuffer(file_.get(), block_bytes);
}

int64_t InputFile::most_bytes() const {
  constexpr int64_t best_deflate_ratio = 1032;
  constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();
  std::error_code unknown;
  const uintmax_t stored_bytes = std::filesystem::file_size(name_, unknown);
  if (unknown || stored_bytes > unlimited / best_deflate_ratio) return unlimited;
  return static_cast<int64_t>(stored_bytes) * best_deflate_ratio;
}

int64_t InputFile::position() const { return std::max<int64_t>(gzoffset(file_.get()), 0); }

int64_t InputFile::read(std::span<char> buffer) {
  const size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw DataError("cannot read {}: {}", name_, system_reason());
  if (status == Z_BUF_ERROR) {
    // The caller can say better where the data ends, and zlib forgets this at the next read.
    ends_early_ = true;
  } else if (status != Z_OK) {
    throw DataError("{} is damaged: its gzip data is invalid; replace it with a good copy", name_);
  }
  return static_cast<int64_t>(count);
}

std::string InputFile::read_rest(int64_t max_bytes) {
  std::error_code unknown;
  const auto stored_bytes = static_cast<int64_t>(std::filesystem::file_size(name_, unknown));
  std::string bytes;
  // One byte more than is stored, so that a plain file ends within the first read.
  for (int64_t room = std::max(stored_bytes + 1, block_bytes);; room *= 2) {
    const int64_t filled = std::ssize(bytes);
    bytes.resize(std::min(room, max_bytes + 1));
    bytes.resize(filled + read(std::span(bytes).subspan(filled)));
    if (std::ssize(bytes) > max_bytes) {
      throw DataError("{} holds more than the limit of {}; check that it is the right file", name_,
                      ByteSize{max_bytes}.to_string());
    }
    if (std::ssize(bytes) < room) return bytes;
  }
}

void InputFile::check_whole() const {
  if (ends_early_) {
    throw DataError("{} is truncated: its gzip data ends early; replace it with a whole copy",
                    name_);
  }
}

}  // namespace composer::detail
