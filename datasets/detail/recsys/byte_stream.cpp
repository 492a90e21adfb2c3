// Access points work as in zlib's examples/zran.c.
#include <composer/datasets/detail/recsys/byte_stream.h>

#include <algorithm>
#include <new>
#include <utility>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr size_t input_bytes = size_t{1} << 16;
constexpr size_t deflate_window_bytes = size_t{1} << MAX_WBITS;
/// Each point costs a copy of the window.
constexpr int64_t least_point_spacing = 1 << 16;

constexpr int raw_deflate = -MAX_WBITS;
constexpr int zlib_member = MAX_WBITS;
constexpr int gzip_member = MAX_WBITS + 16;
constexpr int gzip_trailer_bytes = 8;
constexpr int zlib_trailer_bytes = 4;

// Of z_stream::data_type.
constexpr int unused_bits = 7;
constexpr int in_last_block = 64;
constexpr int between_blocks = 128;

Bytef* bytes_of(char* text) { return reinterpret_cast<Bytef*>(text); }

}  // namespace

ByteStream::ByteStream(Input& file, Compression compression, AccessPoint from)
    : file_(file),
      compression_(compression),
      point_(std::move(from)),
      stored_(point_.stored),
      position_(point_.position) {
  if (compression_ == Compression::none) return;
  input_.resize(input_bytes);
  const unsigned char shared_byte = point_.bits > 0 ? file_.read_text(stored_ - 1, 1).front() : 0;
  if (inflateInit2(&zlib_, raw_deflate) != Z_OK) throw std::bad_alloc();
  if (stored_ == 0) return;
  in_member_ = true;
  unread_trailer_ = compression_ == Compression::gzip ? gzip_trailer_bytes : zlib_trailer_bytes;
  inflatePrime(&zlib_, point_.bits, shared_byte >> (8 - point_.bits));
  inflateSetDictionary(&zlib_, bytes_of(point_.window.data()), point_.window.size());
}

ByteStream::~ByteStream() { inflateEnd(&zlib_); }

size_t ByteStream::read(std::span<char> target) {
  size_t count = 0;
  if (compression_ == Compression::none) {
    point_ = {.stored = stored_, .position = position_};
    count = read_stored(target);
  } else {
    while (count == 0 && (in_member_ || start_member())) count = inflate_some(target);
  }
  position_ += static_cast<int64_t>(count);
  return count;
}

size_t ByteStream::read_stored(std::span<char> target) {
  const int64_t count = std::clamp<int64_t>(file_.size() - stored_, 0, std::ssize(target));
  if (count > 0) file_.read(stored_, target.first(count));
  stored_ += count;
  return count;
}

size_t ByteStream::inflate_some(std::span<char> target) {
  const bool can_resume = (zlib_.data_type & (between_blocks | in_last_block)) == between_blocks;
  if (can_resume && position_ - point_.position >= least_point_spacing) mark_point();

  const bool is_exhausted = !has_input();
  zlib_.next_out = bytes_of(target.data());
  zlib_.avail_out = target.size();
  const int status = inflate(&zlib_, Z_BLOCK);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_BUF_ERROR && is_exhausted) {
    throw DataError("{} is truncated: its compressed data ends early; replace it with a whole copy",
                    file_.name());
  }
  if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END) {
    throw DataError("{} is damaged: its compressed data is invalid; replace it with a good copy",
                    file_.name());
  }
  in_member_ = status != Z_STREAM_END;
  return target.size() - zlib_.avail_out;
}

bool ByteStream::has_input() {
  if (zlib_.avail_in == 0) {
    zlib_.next_in = bytes_of(input_.data());
    zlib_.avail_in = read_stored(input_);
  }
  return zlib_.avail_in > 0;
}

void ByteStream::skip_byte() {
  ++zlib_.next_in;
  --zlib_.avail_in;
}

bool ByteStream::start_member() {
  for (; unread_trailer_ > 0 && has_input(); --unread_trailer_) skip_byte();
  // Tools that write whole sectors pad a file with zeros.
  while (has_input() && *zlib_.next_in == 0) skip_byte();
  if (!has_input()) return false;
  // One kind throughout, since a point does not say which trailer follows it.
  inflateReset2(&zlib_, compression_ == Compression::gzip ? gzip_member : zlib_member);
  zlib_.data_type = 0;
  in_member_ = true;
  return true;
}

void ByteStream::mark_point() {
  point_.stored = stored_ - zlib_.avail_in;
  point_.position = position_;
  point_.bits = zlib_.data_type & unused_bits;
  point_.window.resize(deflate_window_bytes);
  uInt count = 0;
  inflateGetDictionary(&zlib_, bytes_of(point_.window.data()), &count);
  point_.window.resize(count);
}

}  // namespace composer::detail
