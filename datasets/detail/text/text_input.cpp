#include <composer/datasets/detail/text/text_input.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <utf8proc.h>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr size_t block_bytes = size_t{1} << 16;
constexpr size_t max_character_bytes = 4;

size_t valid_bytes(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  size_t place = 0;
  while (place < text.size()) {
    utf8proc_int32_t code = 0;
    const auto size =
        bytes[place] < 0x80 ? 1 : utf8proc_iterate(bytes + place, text.size() - place, &code);
    if (size < 0) break;
    place += size;
  }
  return place;
}

}  // namespace

bool is_valid_utf8(std::string_view text) { return valid_bytes(text) == text.size(); }

std::string_view TextInput::peek() {
  if (peeked_.empty()) decode(peeked_);
  return peeked_;
}

bool TextInput::read(std::string& text) {
  if (peeked_.empty()) return decode(text);
  text += std::exchange(peeked_, {});
  return true;
}

bool TextInput::decode(std::string& text) {
  if (ended_) return false;
  const size_t kept = raw_.size();
  raw_.resize(kept + block_bytes);
  raw_.resize(kept + file_.read(std::span(raw_).subspan(kept)));
  ended_ = raw_.size() < kept + block_bytes;
  if (ended_) file_.check_whole();
  if (encoding_ == Encoding::unknown) find_encoding();

  std::string piece = encoding_ == Encoding::utf8 ? take_utf8() : take_utf16();
  unify_line_ends(piece);
  check(piece);
  lines_decoded_ += std::ranges::count(piece, '\n');
  text += piece;
  return true;
}

void TextInput::find_encoding() {
  const auto remove = [&](std::string_view mark) {
    const bool found = raw_.starts_with(mark);
    if (found) raw_.erase(0, mark.size());
    return found;
  };
  if (remove("\xff\xfe")) {
    encoding_ = Encoding::utf16_little;
  } else if (remove("\xfe\xff")) {
    encoding_ = Encoding::utf16_big;
  } else {
    remove("\xef\xbb\xbf");
    encoding_ = Encoding::utf8;
  }
}

std::string TextInput::take_utf8() {
  size_t end = raw_.size();
  // The last character may go on in the next block.
  for (size_t i = 0; !ended_ && i < max_character_bytes; ++i) {
    if (!is_continuation_byte(raw_[--end])) break;
  }
  std::string text = raw_.substr(0, end);
  raw_.erase(0, end);
  return text;
}

std::string TextInput::take_utf16() {
  const size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
  size_t place = 0;
  const auto unit = [&] {
    const auto byte = [&](size_t i) { return static_cast<unsigned char>(raw_[place + i]); };
    return place + 1 < raw_.size() ? (byte(high) << 8) | byte(1 - high) : 0xd800;
  };
  std::string text;
  // A lone surrogate or an odd byte becomes bytes that `check` refuses.
  while (place + (ended_ ? 0 : max_character_bytes) < raw_.size()) {
    utf8proc_int32_t code = unit();
    place += 2;
    if ((code & 0xfc00) == 0xd800 && (unit() & 0xfc00) == 0xdc00) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit() & 0x3ff);
      place += 2;
    }
    std::array<utf8proc_uint8_t, max_character_bytes> bytes{};
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  }
  raw_.erase(0, place);
  return text;
}

void TextInput::unify_line_ends(std::string& text) {
  if (held_return_) text.insert(0, 1, '\r');
  held_return_ = !ended_ && text.ends_with('\r');
  if (held_return_) text.pop_back();
  const bool has_feed = text.find('\n') != std::string::npos;
  const bool has_return = text.find('\r') != std::string::npos;
  if (!old_mac_ && (has_feed || has_return)) old_mac_ = !has_feed;
  if (!has_return) return;
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' && *old_mac_ ? '\n' : text[i];
  }
  text.resize(kept);
}

void TextInput::check(std::string_view text) const {
  const size_t zero = text.find('\0');
  const size_t fault = std::min(zero, valid_bytes(text));
  if (fault == text.size()) return;
  const int64_t line = 1 + lines_decoded_ + std::ranges::count(text.substr(0, fault), '\n');
  if (fault == zero) {
    throw DataError(
        "{}, line {}: there is a zero byte, so this is not text, or is UTF-16 without a byte order "
        "mark; save it as UTF-8, which may be gzipped",
        name(), line);
  }
  throw DataError(
      "{}, line {}: the text is not valid UTF-8; convert it, as `iconv -f WINDOWS-1252 -t UTF-8` "
      "does, and unpack any compression but gzip",
      name(), line);
}

std::optional<std::string_view> TextInput::next_line() {
  size_t end = lines_.find('\n', line_start_);
  while (end == std::string::npos) {
    lines_.erase(0, line_start_);
    line_start_ = 0;
    const size_t searched = lines_.size();
    if (searched > max_line_bytes) {
      throw DataError("{}, line {}: the line is longer than the limit of {}; split it", name(),
                      line_number_ + 1, ByteSize{max_line_bytes}.to_string());
    }
    if (!read(lines_)) {
      if (lines_.empty()) return std::nullopt;
      lines_ += '\n';
    }
    end = lines_.find('\n', searched);
  }
  ++line_number_;
  const size_t start = std::exchange(line_start_, end + 1);
  return std::string_view(lines_).substr(start, end - start);
}

std::string TextInput::place() const { return fmt::format("{}, line {}", name(), line_number_); }

}  // namespace composer::detail
