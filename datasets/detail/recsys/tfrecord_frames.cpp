#include <composer/datasets/detail/recsys/tfrecord_frames.h>

#include <bit>

#include <crc32c/crc32c.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t max_record_bytes = 100'000'000;
constexpr size_t length_bytes = 8;
constexpr size_t checksum_bytes = 4;
constexpr size_t header_bytes = length_bytes + checksum_bytes;

template <class T>
T load(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

/// Whether the checksum that follows these bytes is theirs.
bool is_intact(std::string_view bytes) {
  constexpr uint32_t mask = 0xa282ead8;
  return std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + mask ==
         load<uint32_t>({bytes.data() + bytes.size(), checksum_bytes});
}

bool has_zlib_header(std::string_view head) {
  if (head.size() < 2) return false;
  const auto method = static_cast<uint8_t>(head[0]);
  return (method & 0x8f) == Z_DEFLATED &&
         ((method * 256) + static_cast<uint8_t>(head[1])) % 31 == 0;
}

Compression compression_of_frames(std::string_view head) {
  // This comes first, since a record's length may look like either header.
  if (head.size() >= header_bytes && is_intact(head.substr(0, length_bytes))) {
    return Compression::none;
  }
  if (head.starts_with(gzip_magic)) return Compression::gzip;
  return has_zlib_header(head) ? Compression::zlib : Compression::none;
}

std::optional<Frame> first_record(std::string_view bytes, bool ends_file) {
  if (bytes.size() >= header_bytes) {
    if (!is_intact(bytes.substr(0, length_bytes))) {
      throw DataError(
          "the checksum of the record's length is wrong, so the file is damaged or is no TFRecord "
          "file; give a good copy, plain or compressed by gzip or zlib");
    }
    const auto length = load<uint64_t>(bytes);
    if (length > max_record_bytes) {
      throw DataError("the record has {} bytes, more than the limit of {}; write smaller examples",
                      length, ByteSize{max_record_bytes}.to_string());
    }
    if (const size_t whole = header_bytes + length + checksum_bytes; bytes.size() >= whole) {
      const std::string_view sample = bytes.substr(header_bytes, length);
      if (is_intact(sample)) return Frame{whole, sample};
      throw DataError("the record's checksum is wrong; replace the damaged file with a good copy");
    }
  }
  if (ends_file) throw DataError("the file ends within the record; replace it with a whole copy");
  return std::nullopt;
}

}  // namespace

const RecordFormat tfrecord_format{"record", compression_of_frames, first_record};

}  // namespace composer::detail
