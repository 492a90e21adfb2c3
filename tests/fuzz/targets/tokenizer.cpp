// A tokenizer.json, and after a form feed its tokenizer_config.json.
#include <algorithm>

#include <composer/base/detail/files.h>
#include <composer/tokenizers/detail/readers.h>
#include <composer/tokenizers/detail/utf8.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

namespace names = detail::file_names;

constexpr std::string_view sample =
    "It's the  caf\u00e9\r\n<mask>[MASK] tensor 2024 \u6a21e\u0301\u0323\ufb01\U0001f600\xff";

bool check_tokenizer(std::string_view bytes) {
  const size_t gap = bytes.find('\f');
  detail::TokenizerFiles files{{names::tokenizer, {"fuzzed", std::string(bytes.substr(0, gap))}}};
  if (gap != std::string_view::npos) {
    files[names::settings] = {"settings", std::string(bytes.substr(gap + 1))};
  }
  const auto read = unless_refused<DataError>([&] { return detail::read_hugging_face(files); });
  if (!read) return false;
  const Tokenizer& tokenizer = **read;
  // A pattern may give up on a text.
  const auto ids = unless_refused<DataError>([&] { return tokenizer.encode(sample); });
  if (!ids) return false;
  require(tokenizer.encode(sample) == *ids, "remembered words give the same ids");

  const Encoding pair = tokenizer.frame(*ids, *ids);
  require(pair.ids.size() == pair.type_ids.size(), "each id has a type");
  const auto is_known = [&](int64_t id) { return id >= 0 && id < tokenizer.vocab_size(); };
  const auto [begin, end, pad, mask, unknown] = tokenizer.special_ids();
  require(std::ranges::all_of(*ids, is_known) && std::ranges::all_of(pair.ids, is_known),
          "all ids lie in the vocabulary");
  for (const auto& id : {begin, end, pad, mask, unknown}) {
    require(!id || tokenizer.is_special(*id), "an id with a role is special");
  }
  require(detail::is_valid_utf8(tokenizer.decode(pair.ids)), "decoded text is UTF-8");
  return true;
}

Seeds tokenizer_seeds() {
  Seeds all;
  for (const char* name : {"bert", "characters", "gpt2", "roberta", "unigram"}) {
    const auto folder = std::filesystem::path("tests/tokenizers/recorded") / name;
    all.push_back(detail::read_file(folder / names::tokenizer, 1 << 20) + '\f' +
                  detail::read_file(folder / names::settings, 1 << 20));
  }
  return all;
}

}  // namespace

const Target tokenizer_target{check_tokenizer, tokenizer_seeds};

}  // namespace composer::fuzz
