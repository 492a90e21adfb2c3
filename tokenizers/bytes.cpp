#include <composer/tokenizers/bytes.h>

#include <algorithm>

#include <composer/base/files.h>

namespace composer {
namespace {

constexpr SpecialIds specials{.begin = 1, .end = 2, .pad = 0, .mask = 3};
constexpr int64_t first_byte = 4;

class ByteTokenizer final : public Tokenizer {
 public:
  int64_t vocab_size() const override { return first_byte + 256; }
  SpecialIds special_ids() const override { return specials; }
  bool is_special(int64_t id) const override { return id < first_byte; }
  std::string fingerprint() const override { return "bytes"; }

  std::vector<int64_t> encode(std::string_view text) const override {
    std::vector<int64_t> ids(text.size());
    std::ranges::transform(text, ids.begin(), [](unsigned char byte) { return first_byte + byte; });
    return ids;
  }

  Encoding frame(std::span<const int64_t> first,
                 std::optional<std::span<const int64_t>> second) const override {
    Encoding framed{.ids = {*specials.begin}};
    const auto append = [&](std::span<const int64_t> ids, int64_t type) {
      framed.ids.insert(framed.ids.end(), ids.begin(), ids.end());
      framed.ids.push_back(*specials.end);
      framed.type_ids.resize(framed.ids.size(), type);
    };
    append(first, 0);
    if (second) append(*second, 1);
    return framed;
  }

  std::string decode(std::span<const int64_t> ids) const override {
    std::string text;
    for (const int64_t id : ids) {
      if (id >= first_byte && id < vocab_size()) text += static_cast<char>(id - first_byte);
    }
    return text;
  }

  void save(const std::filesystem::path& folder) const override {
    write_file(folder / "tokenizer_config.json", "{\"tokenizer_class\": \"bytes\"}\n");
  }
};

}  // namespace

std::shared_ptr<const Tokenizer> byte_tokenizer() { return std::make_shared<ByteTokenizer>(); }

}  // namespace composer
