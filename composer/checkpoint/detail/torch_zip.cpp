// Sizes and offsets are those of the zip specification, PKWARE's APPNOTE.TXT.
#include <composer/checkpoint/detail/torch_zip.h>

#include <algorithm>
#include <utility>

#include <zlib.h>

#include <composer/base/detail/pickle.h>
#include <composer/checkpoint/detail/torch_save_damage.h>

namespace composer::detail {
namespace {

struct Header {
  std::string_view signature;
  size_t size;

  bool starts(std::string_view bytes) const {
    return bytes.size() >= size && bytes.starts_with(signature);
  }
};

constexpr Header record_header{"PK\3\4", 30};
constexpr Header directory_entry{"PK\1\2", 46};
constexpr Header directory_end{"PK\5\6", 22};
constexpr Header zip64_end{"PK\6\6", 56};
constexpr Header zip64_locator{"PK\6\7", 20};
constexpr size_t max_comment_bytes = 0xffff;
/// Stands for a number that is in the entry's zip64 field.
constexpr int64_t too_wide = 0xffffffff;

int64_t number_at(std::string_view bytes, size_t offset, size_t width) {
  return from_little_endian(bytes.substr(offset, width), false);
}

uint32_t extend_crc(uint32_t crc, std::span<const char> bytes) {
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string_view zip64_field(std::string_view fields) {
  while (fields.size() >= 4) {
    const std::string_view content = fields.substr(4, number_at(fields, 2, 2));
    if (number_at(fields, 0, 2) == 1) return content;
    fields.remove_prefix(4 + content.size());
  }
  return {};
}

}  // namespace

TorchZip::TorchZip(Input& file) : file_(file) {
  const std::string directory = read_directory();
  for (std::string_view unread = directory; !unread.empty();) add_record(unread);
}

const TorchZip::Record& TorchZip::at(std::string_view name) const {
  const auto found = records_.find(name);
  if (found == records_.end()) throw damaged_torch_save(file_, "it has no record {:?}", name);
  return found->second;
}

void TorchZip::read(const Record& record, std::span<char> target) {
  file_.read(start_of(record), target);
  check(record, extend_crc(0, target));
}

int64_t TorchZip::locate(const Record& record) {
  constexpr int64_t block_bytes = int64_t{8} << 20;
  if (const auto known = checked_.find(record.position); known != checked_.end()) {
    return known->second;
  }
  const int64_t start = start_of(record);
  uint32_t crc = 0;
  for (int64_t done = 0; record.crc != 0 && done < record.size; done += block_bytes) {
    crc = extend_crc(crc, file_.read_text(start + done, std::min(block_bytes, record.size - done)));
  }
  check(record, crc);
  return checked_[record.position] = start;
}

int64_t TorchZip::start_of(const Record& record) {
  const std::string header = read_range(record.position, record_header.size);
  const int64_t start =
      record.position + std::ssize(header) + number_at(header, 26, 2) + number_at(header, 28, 2);
  if (!record_header.starts(header) || record.size > file_.size() - start) {
    throw damaged_torch_save(file_, "the record {:?} is not where it is listed", record.name);
  }
  return start;
}

void TorchZip::check(const Record& record, uint32_t crc) const {
  // PyTorch writes 0 when it is told to compute no checksums.
  if (record.crc != 0 && record.crc != crc) {
    throw damaged_torch_save(file_, "the record {:?} fails its checksum", record.name);
  }
}

std::string TorchZip::read_text(std::string_view name) {
  const Record& record = at(name);
  std::string text(record.size, '\0');
  read(record, text);
  return text;
}

std::string TorchZip::read_range(int64_t position, int64_t size) {
  if (position < 0 || size < 0 || size > file_.size() - position) {
    throw damaged_torch_save(file_, "its zip directory points outside the file");
  }
  return file_.read_text(position, size);
}

std::string TorchZip::read_directory() {
  const int64_t size =
      std::min<int64_t>(file_.size(), zip64_locator.size + directory_end.size + max_comment_bytes);
  const std::string tail = read_range(file_.size() - size, size);
  const size_t end = tail.rfind(directory_end.signature, tail.size() - directory_end.size);
  if (end == std::string::npos || !directory_end.starts(tail.substr(end))) {
    throw damaged_torch_save(file_, "it is truncated");
  }
  const size_t locator = end - zip64_locator.size;
  if (end < zip64_locator.size || !zip64_locator.starts(tail.substr(locator))) {
    return read_range(number_at(tail, end + 16, 4), number_at(tail, end + 12, 4));
  }
  const std::string wide = read_range(number_at(tail, locator + 8, 8), zip64_end.size);
  if (!zip64_end.starts(wide)) throw damaged_torch_save(file_, "its zip directory is missing");
  return read_range(number_at(wide, 48, 8), number_at(wide, 40, 8));
}

void TorchZip::add_record(std::string_view& directory) {
  const auto take = [&](std::string_view& bytes, size_t count) {
    if (count > bytes.size()) throw damaged_torch_save(file_, "its zip directory ends early");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const std::string_view entry = take(directory, directory_entry.size);
  if (!directory_entry.starts(entry)) throw damaged_torch_save(file_, "its zip directory is bad");
  const std::string_view path = take(directory, number_at(entry, 28, 2));
  std::string_view wide = zip64_field(take(directory, number_at(entry, 30, 2)));
  take(directory, number_at(entry, 32, 2));

  const auto size_at = [&](size_t offset) {
    const int64_t narrow = number_at(entry, offset, 4);
    return narrow == too_wide ? number_at(take(wide, 8), 0, 8) : narrow;
  };
  // The zip64 field has them in this order.
  const int64_t size = size_at(24);
  const int64_t stored_size = size_at(20);
  const int64_t position = size_at(42);

  const std::string name(path.substr(path.find('/') + 1));
  // TorchScript compresses its sources, which nobody reads here.
  if (name.starts_with("code/")) return;
  if (number_at(entry, 10, 2) != 0) {
    throw DataError(
        "{} is a compressed zip archive, which torch.save does not write; unzip it, or load it in "
        "PyTorch and save it again",
        file_.name());
  }
  if (size != stored_size || size < 0 || size > file_.size()) {
    throw damaged_torch_save(file_, "the record {:?} has an impossible size", name);
  }
  records_[name] = {name, position, size, static_cast<uint32_t>(number_at(entry, 16, 4))};
}

}  // namespace composer::detail
