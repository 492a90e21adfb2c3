#include <composer/stores/table/decode.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include <arrow/util/utf8.h>
#include <iconv.h>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

std::string to_utf8(const std::string& name, std::string& bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw DataError("{} is in {}, which this system cannot read; save it as UTF-8", name, encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  constexpr size_t most_growth = 3;
  std::string text(most_growth * bytes.size(), '\0');
  char* source = bytes.data();
  char* target = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter.get(), &source, &unread, &target, &room);
  text.resize(text.size() - room);
  if (unread > 0) {
    throw DataError("{}, line {}: the text is neither UTF-8 nor {}; save the file as UTF-8", name,
                    1 + std::ranges::count(text, '\n'), encoding);
  }
  return text;
}

void unify_line_ends(std::string& text) {
  size_t kept = 0;
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') text[kept++] = byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  text.resize(kept);
  if (!text.ends_with('\n')) text += '\n';
}

}  // namespace

std::string decode_text(const std::string& name, std::string bytes) {
  const auto check_is_text = [&] {
    if (bytes.find('\0') == std::string::npos) return;
    throw DataError(
        "{} has zero bytes, so it is not text, or is UTF-16 without a byte order mark; save it as "
        "CSV in UTF-8, or as Parquet",
        name);
  };
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  if (is_utf16) bytes = to_utf8(name, bytes, "UTF-16");
  check_is_text();
  constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
  if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(bytes)) bytes = to_utf8(name, bytes, "WINDOWS-1252");
  unify_line_ends(bytes);
  return bytes;
}

}  // namespace composer::detail
