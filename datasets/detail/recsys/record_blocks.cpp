#include <composer/datasets/detail/recsys/record_blocks.h>

#include <algorithm>
#include <utility>

#include <crc32c/crc32c.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr int64_t head_bytes = 16;
constexpr size_t piece_bytes = size_t{1} << 17;

Compression compression_of(Input& file, const RecordFormat& format) {
  return format.compression_of(file.read_text(0, std::min(head_bytes, file.size())));
}

/// Runs `work` on the record that has this many before it.
template <class Work>
auto at_record(const Input& file, const RecordFormat& format, int64_t before,
               const Work& work) try {
  return work();
} catch (const DataError& cause) {
  throw DataError("{}, {} {}: {}", file.name(), format.unit, before + 1, cause.what());
}

/// The records of a file, from its start.
class RecordStream {
 public:
  RecordStream(Input& file, const RecordFormat& format)
      : file_(file), format_(format), stream_(file, compression_of(file, format)) {}

  /// Its sample is valid until the next call.
  std::optional<Frame> next() {
    while (true) {
      if (start_ < end_) {
        const auto frame = at_record(file_, format_, records_, [&] {
          return format_.first_frame(std::string_view(buffer_).substr(start_, end_ - start_),
                                     ended_);
        });
        if (frame) {
          ++records_;
          start_ += frame->bytes;
          return frame;
        }
      }
      if (ended_) return std::nullopt;
      read_more();
    }
  }

  /// The bytes of the frame that `next` has just given.
  const char* bytes_of(const Frame& frame) const { return buffer_.data() + start_ - frame.bytes; }
  int64_t records() const { return records_; }
  /// No later than the next record.
  const AccessPoint& point() const { return stream_.point(); }

 private:
  void read_more() {
    if (start_ > 0) std::copy(buffer_.begin() + start_, buffer_.begin() + end_, buffer_.begin());
    end_ -= std::exchange(start_, 0);
    buffer_.resize(std::max(buffer_.size(), end_ + piece_bytes));
    const size_t count = stream_.read(std::span(buffer_).subspan(end_, piece_bytes));
    end_ += count;
    ended_ = count == 0;
  }

  Input& file_;
  const RecordFormat& format_;
  ByteStream stream_;
  std::string buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  bool ended_ = false;
  int64_t records_ = 0;
};

/// Returns false if the stream ends first.
bool fill(ByteStream& stream, std::span<char> target) {
  while (!target.empty()) {
    const size_t count = stream.read(target);
    if (count == 0) return false;
    target = target.subspan(count);
  }
  return true;
}

std::string bytes_of_block(Input& file, Compression compression, const RecordBlock& block,
                           AccessPoint point) {
  int64_t lead = block.begin - point.position;
  ByteStream stream(file, compression, std::move(point));
  std::string bytes(std::max<size_t>(block.bytes, piece_bytes), '\0');
  bool whole = true;
  for (; whole && lead > 0; lead -= std::ssize(bytes)) {
    whole = fill(stream, std::span(bytes).first(std::min<size_t>(lead, bytes.size())));
  }
  bytes.resize(block.bytes);
  if (!whole || !fill(stream, bytes) || std::cmp_not_equal(crc32c::Crc32c(bytes), block.checksum)) {
    throw DataError(
        "{} has changed since it was indexed; run `touch` on it to have it indexed again, and do "
        "not change it during a run",
        file.name());
  }
  return bytes;
}

}  // namespace

void find_blocks(Input& file, const RecordFormat& format, BlockLimits limits,
                 const BlockTaker& take) {
  RecordStream records(file, format);
  RecordBlock block;
  AccessPoint point;
  while (const auto frame = records.next()) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(records.bytes_of(*frame));
    block.checksum = crc32c::Extend(block.checksum, bytes, frame->bytes);
    block.bytes += static_cast<int64_t>(frame->bytes);
    if (frame->sample) ++block.samples;
    if (block.bytes < limits.bytes && block.samples < limits.samples) continue;
    take(block, point);
    block = {.begin = block.begin + block.bytes, .records_before = records.records()};
    point = records.point();
  }
  if (block.bytes > 0) take(block, point);
}

void read_block(Input& file, const RecordFormat& format, const RecordBlock& block,
                AccessPoint point, const SampleTaker& take) {
  const std::string bytes =
      bytes_of_block(file, compression_of(file, format), block, std::move(point));
  std::string_view rest = bytes;
  for (int64_t before = block.records_before; !rest.empty(); ++before) {
    at_record(file, format, before, [&] {
      const Frame frame = *format.first_frame(rest, /*ends_file=*/true);
      if (frame.sample) take(*frame.sample);
      rest.remove_prefix(frame.bytes);
    });
  }
}

bool any_sample(Input& file, const RecordFormat& format, const SampleTest& passes) {
  RecordStream records(file, format);
  while (const auto frame = records.next()) {
    const auto test = [&] { return frame->sample && passes(*frame->sample); };
    if (at_record(file, format, records.records() - 1, test)) return true;
  }
  return false;
}

}  // namespace composer::detail
