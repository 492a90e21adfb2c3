#include <composer/checkpoint/detail/file_measure.h>

#include <algorithm>

#include <crc32c/crc32c.h>

namespace composer::detail {
namespace {

/// Checksums are polynomials, with x^0 in the highest bit, modulo this one.
constexpr uint32_t polynomial = 0x82F63B78;
constexpr uint32_t one = uint32_t{1} << 31;

uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (uint32_t term = one; term != 0; term >>= 1) {
    if ((a & term) != 0) product ^= b;
    b = (b >> 1) ^ ((b & 1) != 0 ? polynomial : 0);
  }
  return product;
}

/// The checksum of two texts in a row. Each byte of the second multiplies the first's by x^8.
uint32_t join(uint32_t first, uint32_t second, int64_t second_bytes) {
  for (uint32_t power = one >> 8; second_bytes > 0; second_bytes /= 2) {
    if (second_bytes % 2 == 1) first = multiply(first, power);
    power = multiply(power, power);
  }
  return first ^ second;
}

}  // namespace

void FileMeasure::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const int64_t filled = bytes_ % checksum_block_bytes;
    const std::string_view piece = bytes.substr(0, checksum_block_bytes - filled);
    uint32_t& sum = filled == 0 ? block_sums_.emplace_back() : block_sums_.back();
    sum = crc32c::Extend(sum, reinterpret_cast<const uint8_t*>(piece.data()), piece.size());
    bytes_ += std::ssize(piece);
    bytes.remove_prefix(piece.size());
  }
}

Manifest::File FileMeasure::result() const {
  Manifest::File file{.bytes = bytes_};
  for (int64_t left = bytes_; const uint32_t sum : block_sums_) {
    file.crc32c = join(file.crc32c, sum, std::min(left, checksum_block_bytes));
    left -= checksum_block_bytes;
  }
  if (block_sums_.size() > 1) file.block_crc32c = block_sums_;
  return file;
}

}  // namespace composer::detail
