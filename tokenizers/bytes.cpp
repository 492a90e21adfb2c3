#include <composer/tokenizers/bytes.h>

#include <algorithm>

#include <composer/base/detail/files.h>
#include <composer/tokenizers/detail/bytes_document.h>
#include <composer/tokenizers/detail/files.h>
#include <composer/tokenizers/detail/plain_frame.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer {
namespace {

constexpr SpecialIds specials{.begin = 1, .end = 2, .pad = 0, .mask = 3};
constexpr int64_t first_byte = 4;

class ByteTokenizer final : public Tokenizer {
 public:
  int64_t vocab_size() const override { return first_byte + 256; }
  SpecialIds special_ids() const override { return specials; }
  bool is_special(int64_t id) const override { return id >= 0 && id < first_byte; }
  std::string fingerprint() const override { return "bytes"; }

  std::vector<int64_t> encode(std::string_view text) const override {
    std::vector<int64_t> ids(text.size());
    std::ranges::transform(text, ids.begin(), [](unsigned char byte) { return first_byte + byte; });
    return ids;
  }

  Encoding frame(std::span<const int64_t> first,
                 std::optional<std::span<const int64_t>> second) const override {
    return detail::plain_frame(specials, first, second);
  }

  std::string decode(std::span<const int64_t> ids) const override {
    std::string text;
    for (const int64_t id : ids) {
      if (id >= first_byte && id < vocab_size()) text += static_cast<char>(id - first_byte);
    }
    return detail::repair_utf8(text);
  }

  void save(const std::filesystem::path& folder) const override {
    detail::save_byte_tokenizer(folder, detail::Framing::begin_and_end);
  }
};

}  // namespace

std::shared_ptr<const Tokenizer> byte_tokenizer() { return std::make_shared<ByteTokenizer>(); }

void detail::save_byte_tokenizer(const std::filesystem::path& folder, Framing framing) {
  write_file(folder / file_names::tokenizer, bytes_document(framing));
  write_file(folder / file_names::settings, bytes_settings(framing));
}

}  // namespace composer
