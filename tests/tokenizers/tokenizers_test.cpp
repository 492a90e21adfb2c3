#include <algorithm>
#include <future>
#include <set>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/tokenizers/load.h>

#include <tests/tokenizers/recorded.h>

#include <tests/support/test.h>

namespace composer::test::tokenizers_test {

using nlohmann::json;

namespace {

using Ids = std::vector<int64_t>;

const json& results() {
  static const json all = json::parse(recorded_file("results.json"));
  return all;
}

std::shared_ptr<const Tokenizer> tiny(const std::string& name) {
  return load_tokenizer(tiny_tokenizers / name);
}

std::vector<Ids> encode_texts(const Tokenizer& tokenizer) {
  std::vector<Ids> rows;
  for (const json& text : results()["texts"])
    rows.push_back(tokenizer.encode(text.get<std::string>()));
  return rows;
}

/// That it does all that the peer did with the tokenizer of that name.
void check_is(const std::string& name, const Tokenizer& tokenizer) {
  CAPTURE(name);
  const json& peer = results()["tokenizers"][name];
  const auto [begin, end, pad, mask, unknown] = tokenizer.special_ids();
  CHECK(tokenizer.vocab_size() == peer["vocab_size"]);
  CHECK(json{begin.value_or(-1), end.value_or(-1), pad.value_or(-1), mask.value_or(-1),
             unknown.value_or(-1)} == peer["special_ids"]);
  std::vector<Ids> rows = encode_texts(tokenizer);
  CHECK(json(tokenizer.frame(rows[0]).ids) == peer["framed"]);
  const Encoding pair = tokenizer.frame(rows[0], rows[1]);
  CHECK(json{pair.ids, pair.type_ids} == peer["framed_pair"]);
  for (size_t i = 0; i < rows.size(); ++i) {
    CAPTURE(results()["texts"][i]);
    CHECK(json(rows[i]) == peer["ids"][i]);
    CHECK(json(tokenizer.decode(rows[i])) == peer["decoded"][i]);
    std::ranges::reverse(rows[i]);
    CHECK(json(tokenizer.decode(rows[i])) == peer["decoded_backwards"][i]);
  }
}

json document_of(const std::string& name) {
  return json::parse(recorded_file(name + "/tokenizer.json"));
}

/// The tokenizer of that name, with another value at one place of its file.
std::shared_ptr<const Tokenizer> edited(const std::string& name, const std::string& place,
                                        const std::string& value) {
  json document = document_of(name);
  document[json::json_pointer(place)] = json::parse(value);
  const TemporaryFolder folder;
  return load_tokenizer(folder.write("edited.json", document.dump()));
}

std::string word_piece_lines(std::string_view line_end) {
  const json vocabulary = document_of("bert")["model"]["vocab"];
  std::vector<std::string> tokens(vocabulary.size());
  for (const auto& item : vocabulary.items()) tokens.at(item.value()) = item.key();
  std::string lines;
  for (const std::string& token : tokens) lines.append(lines.empty() ? "" : line_end).append(token);
  return lines;
}

}  // namespace

TEST_CASE("each kind of tokenizer gives its peer's ids, frames and text, also once saved") {
  std::set<std::string> fingerprints;
  for (const auto& item : results()["tokenizers"].items()) {
    const auto tokenizer = tiny(item.key());
    check_is(item.key(), *tokenizer);
    const TemporaryFolder folder;
    tokenizer->save(folder.path());
    const auto again = load_tokenizer(folder.path());
    check_is(item.key(), *again);
    CHECK(again->fingerprint() == tokenizer->fingerprint());
    fingerprints.insert(tokenizer->fingerprint());
  }
  CHECK(fingerprints.size() == 6);
}

TEST_CASE("a file is enough, under any name") {
  const TemporaryFolder folder;
  check_is("bert", *tiny("bert/tokenizer.json"));
  check_is("gpt2",
           *load_tokenizer(folder.write("mine.json", "\uFEFF" + document_of("gpt2").dump(2))));
  const std::string model = recorded_file("sentence_piece/tokenizer.model");
  check_is("sentence_piece", *load_tokenizer(folder.write("pieces", model)));
}

TEST_CASE("the older files of BERT and GPT-2 give the same tokenizers, however lines end") {
  for (const auto& [start, line_end] :
       {std::pair("", "\n"), std::pair("\uFEFF", "\r\n"), std::pair("", " \r")}) {
    const TemporaryFolder folder;
    check_is("bert",
             *load_tokenizer(folder.write("bert/vocab.txt", start + word_piece_lines(line_end))));

    const json model = document_of("gpt2")["model"];
    std::string merges = start + std::string("#version: 0.2");
    for (const json& pair : model["merges"]) {
      merges += line_end + pair[0].get<std::string>() + " " + pair[1].get<std::string>();
    }
    folder.write("gpt2/vocab.json", start + model["vocab"].dump());
    folder.write("gpt2/merges.txt", merges);
    check_is("gpt2", *load_tokenizer(folder / "gpt2"));
    CHECK(load_tokenizer(folder / "gpt2")->fingerprint() == tiny("gpt2")->fingerprint());
  }
}

TEST_CASE("the settings beside a tokenizer change it, as soon as they change") {
  const TemporaryFolder folder;
  folder.write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nThe\n");
  const auto uncased = load_tokenizer(folder.path());
  CHECK(load_tokenizer(folder.path()) == uncased);
  CHECK(uncased->encode("The <new>") == Ids{5, 1, 1, 1});

  folder.write("tokenizer_config.json",
               R"({"do_lower_case": false, "additional_special_tokens": ["<new>"]})");
  const auto cased = load_tokenizer(folder.path());
  CHECK(cased->encode("The <new>") == Ids{6, 7});
  CHECK(cased->is_special(7));
  CHECK(cased->fingerprint() != uncased->fingerprint());
}

TEST_CASE("the older files of tokens count until the settings list the tokens") {
  const TemporaryFolder folder;
  const int64_t first_new = tiny("gpt2")->vocab_size();
  folder.write("tokenizer.json", recorded_file("gpt2/tokenizer.json"));
  folder.write("added_tokens.json", json{{"<new>", first_new}}.dump());
  folder.write("special_tokens_map.json",
               R"({"eos_token": {"content": "</s>"}, "pad_token": "<pad>"})");
  folder.write("tokenizer_config.json", R"({"eos_token": "<|endoftext|>", "pad_token": null})");
  const auto older = load_tokenizer(folder.path());
  CHECK(older->encode("<new></s><pad>") == Ids{first_new, first_new + 1, first_new + 2});
  CHECK(older->special_ids().end == first_new + 1);
  older->save(folder / "saved");
  CHECK(json::parse(detail::read_file(folder / "saved/tokenizer_config.json",
                                      1 << 20))["eos_token"] == "</s>");

  folder.write("tokenizer_config.json", R"({"added_tokens_decoder": {}})");
  check_is("gpt2", *load_tokenizer(folder.path()));
}

TEST_CASE("a class that takes tokenizer.json as it is has no options") {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", recorded_file("gpt2/tokenizer.json"));
  const auto ids_with = [&](const char* kind) {
    folder.write("tokenizer_config.json",
                 json{{"tokenizer_class", kind}, {"add_prefix_space", true}}.dump());
    return load_tokenizer(folder.path())->encode("the");
  };
  CHECK(ids_with("GPT2Tokenizer") == tiny("gpt2")->encode(" the"));
  CHECK(ids_with("PreTrainedTokenizerFast") == tiny("gpt2")->encode("the"));
}

TEST_CASE("tokens that the files beside a SentencePiece model add are not dropped silently") {
  const TemporaryFolder folder;
  const auto model =
      folder.write("tokenizer.model", recorded_file("sentence_piece/tokenizer.model"));
  folder.write("added_tokens.json", R"({"<new>": 9999})");
  CHECK_FAILS(DataError, "added_tokens.json: <new> does not fit", load_tokenizer(folder.path()));
  folder.write("tokenizer_config.json", R"({"eos_token": "<end>"})");
  CHECK_FAILS(DataError, "eos_token does not fit", load_tokenizer(folder.path()));
  check_is("sentence_piece", *load_tokenizer(model));
}

TEST_CASE("a file that is named wins over the others of its folder") {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", recorded_file("gpt2/tokenizer.json"));
  check_is("bert", *load_tokenizer(folder.write("vocab.txt", word_piece_lines("\n"))));
}

TEST_CASE("a folder gives the tokenizer that was saved into it last") {
  const TemporaryFolder folder;
  folder.write("special_tokens_map.json", R"({"eos_token": "<stale>"})");
  folder.write("added_tokens.json", R"({"<stale>": 9999})");
  for (const auto& tokenizer :
       {tiny("gpt2"), tiny("sentence_piece"), load_tokenizer("bytes"), tiny("bert")}) {
    tokenizer->save(folder.path());
    CHECK(load_tokenizer(folder.path())->fingerprint() == tokenizer->fingerprint());
  }
}

TEST_CASE("bytes are their own ids, after four special ones") {
  const auto bytes = load_tokenizer("bytes");
  CHECK(bytes->vocab_size() == 260);
  const Ids ids = bytes->encode("a\u00e9");
  CHECK(ids == Ids{4 + 'a', 4 + 0xc3, 4 + 0xa9});
  const Encoding pair = bytes->frame(Ids{7}, Ids{8, 9});
  CHECK(pair.ids == Ids{1, 7, 2, 8, 9, 2});
  CHECK(pair.type_ids == Ids{0, 0, 0, 1, 1, 1});
  CHECK(bytes->decode(bytes->frame(ids).ids) == "a\u00e9");
  CHECK(bytes->decode(Ids{-1, ids[1], 260, ids[0]}) == "\uFFFDa");
}

TEST_CASE("broken UTF-8 is read as Python repairs it, and ids out of range are not decoded") {
  for (const auto& item : results()["tokenizers"].items()) {
    const auto tokenizer = tiny(item.key());
    CHECK(tokenizer->encode("the\xff t\xed\xa0\x80 \xf0\x9f\x98") ==
          tokenizer->encode("the\uFFFD t\uFFFD\uFFFD\uFFFD \uFFFD"));
    CHECK(tokenizer->decode(Ids{-100, tokenizer->vocab_size()}) == "");
  }
}

TEST_CASE("a word or a gap of a megabyte comes back whole") {
  const auto gpt2 = tiny("gpt2");
  for (const std::string_view unit : {"the", " ", "\u6a21"}) {
    std::string text;
    while (text.size() < 1 << 20) text += unit;
    CHECK((gpt2->decode(gpt2->encode(text)) == text));
  }
}

TEST_CASE("threads that share tokenizers get the same ids") {
  const auto is_steady = [] {
    bool is_equal = true;
    for (int round = 0; round < 5; ++round) {
      for (const auto& item : results()["tokenizers"].items()) {
        is_equal &= json(encode_texts(*tiny(item.key()))) == item.value()["ids"];
      }
    }
    return is_equal;
  };
  std::vector<std::future<bool>> threads(3);
  for (auto& thread : threads) thread = std::async(std::launch::async, is_steady);
  for (auto& thread : threads) CHECK(thread.get());
}

TEST_CASE("what is not implemented is refused by name") {
  CHECK_FAILS(DataError, R"(edited.json: model.type is "WordLevel", which is not supported)",
              edited("bert", "/model/type", R"("WordLevel")"));
  CHECK_FAILS(DataError, R"(normalizer.normalizers.1.type is "Nmt")",
              edited("characters", "/normalizer/normalizers/1/type", R"("Nmt")"));
  CHECK_FAILS(DataError, "model.dropout is 0.1", edited("gpt2", "/model/dropout", "0.1"));
  CHECK_FAILS(DataError, "name the SentencePiece .model",
              edited("gpt2", "/model/byte_fallback", "true"));
  CHECK_FAILS(DataError, "decoder.new is not supported", edited("bert", "/decoder/new", "1"));
  CHECK_FAILS(DataError, "always or never",
              edited("unigram", "/pre_tokenizer/prepend_scheme", R"("first")"));
  const std::string pattern = "/pre_tokenizer/pretokenizers/0/pattern/Regex";
  CHECK_FAILS(DataError, R"(the part from \h)", edited("roberta", pattern, R"("a\\h")"));
  CHECK_FAILS(DataError, "can be empty", edited("roberta", pattern, R"("a*")"));
}

TEST_CASE("a damaged tokenizer is refused with the place") {
  CHECK_FAILS(DataError, "model.merges.0 needs 'nothere'",
              edited("gpt2", "/model/merges/0", R"("not here")"));
  CHECK_FAILS(DataError, "give each its own id", edited("bert", "/model/vocab/new", "7"));
  CHECK_FAILS(DataError, "far beyond", edited("bert", "/model/vocab/new", "2000000000"));
  CHECK_FAILS(DataError, "must be a whole number", edited("bert", "/model/vocab/new", "-1"));
  CHECK_FAILS(DataError, "added_tokens.0.id is 3", edited("gpt2", "/added_tokens/0/id", "3"));
  CHECK_FAILS(DataError, "post_processor.cls.1 is beyond",
              edited("roberta", "/post_processor/cls/1", "999"));
  CHECK_FAILS(DataError, "precompiled_charsmap is damaged",
              edited("unigram", "/normalizer/normalizers/0/precompiled_charsmap", R"("AAAA")"));
  CHECK_FAILS(DataError, "at most 32 levels",
              edited("bert", "/padding", std::string(40, '[') + std::string(40, ']')));
}

TEST_CASE("a file that is no tokenizer is refused with what to name") {
  const TemporaryFolder folder;
  const auto load = [&](const char* name, std::string_view bytes) {
    return load_tokenizer(folder.write(name, bytes));
  };
  CHECK_FAILS(DataError, "check the path", load_tokenizer(folder / "missing.json"));
  CHECK_FAILS(DataError, "there is no folder", load_tokenizer(folder / "missing"));
  CHECK_FAILS(DataError, "has no tokenizer.json", load_tokenizer(folder.path()));
  CHECK_FAILS(DataError, "is not JSON",
              load("cut.json", recorded_file("gpt2/tokenizer.json").substr(0, 999)));
  CHECK_FAILS(DataError, "check that this is a tokenizer.json", load("other.json", "{}"));
  CHECK_FAILS(DataError, "no tokenizer.json or SentencePiece model", load("empty.model", ""));
  CHECK_FAILS(DataError, "no tokenizer.json or SentencePiece model", load("notes", "Some words."));
  CHECK_FAILS(DataError, "has no line [", load("a/vocab.txt", "the\n"));
  CHECK_FAILS(DataError, "is not UTF-8", load("b/vocab.txt", "caf\xe9\n"));
  folder.write("d/merges.txt", "#version: 0.2\n");
  CHECK_FAILS(DataError, "merges.txt has no merges", load("d/vocab.json", R"({"a": 0})"));
  folder.write("d/merges.txt", "a a\n\naa\n");
  CHECK_FAILS(DataError, "line 3 of", load_tokenizer(folder / "d"));
  folder.write("c/tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  CHECK_FAILS(DataError, "belongs to BertJapaneseTokenizer",
              load("c/vocab.txt", word_piece_lines("\n")));
}

}  // namespace composer::test::tokenizers_test
