// An index file holds the windows, then the entries, then a footer.
#include <composer/datasets/detail/recsys/record_index.h>

#include <system_error>
#include <utility>

#include <crc32c/crc32c.h>

#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/cache_file.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;

struct Footer {
  int64_t entries;
  /// Of the entries, and of the size and time of the file that they describe.
  int64_t digest;
};

int64_t digest_of(std::string_view entries, const std::string& stamp) {
  return id_of_text(entries) ^ id_of_text(stamp);
}

/// It does not depend on the file's contents, so that a new index takes the place of a stale one.
fs::path name_of(const fs::path& file, const RecordFormat& format, BlockLimits limits) {
  std::error_code ignored;
  const int64_t id =
      id_of_text(fmt::format("{} {} {} {} {}", format_version, format.unit, limits.bytes,
                             limits.samples, fs::canonical(file, ignored).string()));
  // Folders stay small even for a million files.
  return fmt::format("{:02x}/{:016x}.index", id % 256, id);
}

}  // namespace

RecordIndex::RecordIndex(const fs::path& file, const RecordFormat& format, BlockLimits limits,
                         const fs::path& folder)
    : path_(folder / name_of(file, format, limits)) {
  const std::string stamp = size_and_time(file);
  const auto input = open_file(file);
  if (load(stamp)) return;
  const Descriptor turn = lock_cache_file(path_, "the files' indexes");
  if (!load(stamp)) build(*input, format, limits, stamp);
}

AccessPoint RecordIndex::point(int64_t number) const {
  const Entry& entry = entries_[number];
  AccessPoint point{entry.stored, entry.position, static_cast<int>(entry.bits)};
  if (entry.window_bytes == 0) return point;
  point.window = open_file(path_)->read_text(entry.window_begin, entry.window_bytes);
  if (std::cmp_not_equal(crc32c::Crc32c(point.window), entry.window_checksum)) {
    throw DataError("the index {} is damaged or was replaced; delete it, and start again",
                    path_.string());
  }
  return point;
}

bool RecordIndex::load(const std::string& stamp) try {
  constexpr int64_t entry_size = sizeof(Entry);
  const auto index = open_file(path_);
  const int64_t end = index->size() - static_cast<int64_t>(sizeof(Footer));
  if (end < 0) return false;
  Footer footer{};
  index->read(end, {reinterpret_cast<char*>(&footer), sizeof(footer)});
  if (footer.entries < 0 || footer.entries > end / entry_size) return false;
  entries_.resize(footer.entries);
  index->read(end - (footer.entries * entry_size),
              {reinterpret_cast<char*>(entries_.data()), entry_bytes().size()});
  return footer.digest == digest_of(entry_bytes(), stamp);
} catch (const DataError&) {
  return false;
}

void RecordIndex::build(Input& file, const RecordFormat& format, BlockLimits limits,
                        const std::string& stamp) {
  entries_.clear();
  const auto index = store_for(path_)->create(path_);
  int64_t written = 0;
  find_blocks(file, format, limits, [&](const RecordBlock& block, const AccessPoint& from) {
    const int64_t window_bytes = std::ssize(from.window);
    // Small blocks share a point.
    if (entries_.empty() || entries_.back().position != from.position) {
      index->write(from.window);
      written += window_bytes;
    }
    entries_.push_back({block, from.stored, from.position, from.bits, written - window_bytes,
                        window_bytes, crc32c::Crc32c(from.window)});
  });
  const Footer footer{blocks(), digest_of(entry_bytes(), stamp)};
  index->write(entry_bytes());
  index->write({reinterpret_cast<const char*>(&footer), sizeof(footer)});
  index->finish();
}

std::string_view RecordIndex::entry_bytes() const {
  return {reinterpret_cast<const char*>(entries_.data()), entries_.size() * sizeof(Entry)};
}

}  // namespace composer::detail
