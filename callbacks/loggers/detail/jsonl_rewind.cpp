#include <composer/callbacks/loggers/detail/jsonl_rewind.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/callbacks/loggers/detail/log_file.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int64_t block_size = 1 << 16;
constexpr std::string_view line_opening = R"({"time/batch":)";
/// Enough of a line to hold its batch.
constexpr int64_t head_size = 64;

bool is_line_up_to(std::string_view text, int64_t batch) {
  if (!text.starts_with(line_opening)) return false;
  text.remove_prefix(line_opening.size());
  int64_t own = 0;
  return std::from_chars(text.begin(), text.end(), own).ec == std::errc() && own <= batch;
}

/// Where the last whole line of `batch` or an earlier one ends.
int64_t length_up_to(const fs::path& path, int64_t size, int64_t batch) {
  std::ifstream file(path, std::ios::binary);
  // Unset within a last line that has no end.
  std::optional<int64_t> line_end;
  std::string block;
  for (int64_t end = size; end > 0; end -= block_size) {
    const int64_t begin = std::max<int64_t>(end - block_size, 0);
    block.resize(std::min(end + head_size, size) - begin);
    if (!file.seekg(begin).read(block.data(), std::ssize(block))) {
      throw DataError("cannot read {}: {}", path.string(), system_reason());
    }
    for (int64_t start = end; start > begin; --start) {
      if (block[start - begin - 1] != '\n') continue;
      if (line_end && is_line_up_to(std::string_view(block).substr(start - begin), batch)) {
        return *line_end;
      }
      line_end = start;
    }
  }
  return line_end && is_line_up_to(block, batch) ? *line_end : 0;
}

/// Like `move_aside`, but the file stays too. The copy appears whole or not at all.
void copy_aside(const fs::path& path) {
  const fs::path draft = fs::path(path) += draft_suffix;
  fs::copy_file(path, draft, fs::copy_options::overwrite_existing);
  fs::rename(draft, free_name(path));
}

}  // namespace

void rewind_jsonl(const fs::path& path, int64_t batch, bool keep_old) try {
  if (!is_plain_file(path)) return;
  const auto size = static_cast<int64_t>(fs::file_size(path));
  const int64_t length = batch > 0 ? length_up_to(path, size, batch) : 0;
  if (length == size) return;
  if (length == 0) {
    move_aside(path);
    return;
  }
  if (keep_old) copy_aside(path);
  fs::resize_file(path, length);
} catch (const fs::filesystem_error& error) {
  throw DataError("cannot continue {}: {}", path.string(), error.code().message());
}

}  // namespace composer::detail
