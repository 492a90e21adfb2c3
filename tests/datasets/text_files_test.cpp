// From files to token files: the formats, the folders and the cache.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>

#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/token_format.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/token_files.h>
#include <composer/tokenizers/load.h>

#include <tests/datasets/helpers.h>
#include <tests/datasets/texts.h>
#include <tests/support/needs.h>
#include <tests/tokenizers/recorded.h>

#include <tests/support/test.h>

namespace composer::test::text_files_test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

/// Sorted, each with its end id.
Rows documents_of(const TextFiles& files, const Documents& documents = {}) {
  const auto data = Lm::make({.files = files,
                              .documents = documents,
                              .max_seq_length = 32,
                              .group_method = GroupMethod::truncate});
  Rows rows = rows_of(all_of(*data)["input_ids"]);
  for (std::string& row : rows) row.erase(row.find_last_not_of('_') + 1);
  std::ranges::sort(rows);
  return rows;
}

std::string contents(const fs::path& path) { return detail::read_file(path, 1 << 26); }

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

Rows names_in(const fs::path& folder) {
  Rows names;
  for (const fs::path& path : fs::directory_iterator(folder)) names.push_back(path.filename());
  std::ranges::sort(names);
  return names;
}

TEST_CASE("plain text is read as people save it") {
  const TextFolder folder;
  const Files files{{"plain.txt", "é\n\nb 😀\n"},
                    {"no_last_newline", "é\n \nb 😀"},
                    {"windows.TXT", "\xef\xbb\xbfé\r\n\r\nb 😀\r\n"},
                    {"old_mac.txt", "é\r\rb 😀\r"},
                    {"utf16.txt", "\xff\xfe\xe9\0\r\0\n\0b\0 \0\x3d\xd8\0\xde"s},
                    {"utf16_big.txt", "\xfe\xff\0\xe9\0\n\0b\0 \xd8\x3d\xde\0"s},
                    {"wiki.train.tokens", "é\nb 😀\n"},
                    {"two_members.txt.gz", gzipped("é\n") + gzipped("b 😀\n")}};
  for (const auto& file : files) {
    CAPTURE(file.first);
    CHECK(documents_of(folder.file(file.first, file.second), {.line_by_line = true}) ==
          Rows{"b 😀$", "é$"});
  }
  CHECK(documents_of(folder.at(folder / "windows.TXT")) == Rows{"é\n\nb 😀\n$"});
}

TEST_CASE("a character or a line end may straddle the blocks that are read") {
  const TextFolder folder;
  // Lines of 7 bytes meet the ends of blocks of 2^16 at every offset.
  const TokenCounts counts = write_token_file(
      folder / "a.tokens", {.inputs = {folder.write("a.txt", repeated("a😀\r\n", 70'000))},
                            .tokenizer_name = "bytes",
                            .line_by_line = true});
  CHECK(counts.records == 70'000);
  CHECK(counts.tokens == 70'000 * 6);
}

TEST_CASE("JSON Lines and TSV give a column, and pass over blank documents") {
  const TextFolder folder;
  const std::string lines = R"({"id": 1, "text": "caf\u00e9\n", "more": {"title": "A"}}

{"text": "", "more": {"title": 7}}
{"more": {"title": null}, "text": "b"})";
  CHECK(documents_of(folder.file("a.jsonl", lines)) == Rows{"b$", "café\n$"});
  CHECK(documents_of(folder.file("a.json.gz", gzipped(lines))) == Rows{"b$", "café\n$"});
  CHECK(documents_of(folder.file("part-0", lines)) == Rows{"b$", "café\n$"});
  CHECK(documents_of(folder.file("a.txt", R"({"text": "a"})")) == Rows{R"({"text": "a"}$)"});
  CHECK(documents_of(folder.at(folder / "a.jsonl"), {"more.title"}) == Rows{"7$", "A$"});
  CHECK(documents_of(folder.file("ids.jsonl", R"({"input_ids": [101, 102]})")) == Rows{"ab"});

  const auto tsv =
      folder.file("a.tsv", "id\t Text\r\n1\t\"Go,\" I said\r\n2\t\"a \"\"b\"\"\"\r\n3\t");
  CHECK(documents_of(tsv) == Rows{"\"Go,\" I said$", "a \"b\"$"});
  CHECK(documents_of(folder.file("r.tsv", "\"id\"\t\"text\"\n1\t\"a\"\n")) == Rows{"a$"});
}

TEST_CASE("ids lose the padding that their attention_mask marks") {
  const TextFolder folder;
  const std::string lines = R"({"input_ids": [101, 2, 2], "attention_mask": [1, 1, 0]}
{"input_ids": [2, 2, 2], "attention_mask": [0, 0, 0]}
{"input_ids": [2, 102, 103], "attention_mask": [0, 1, 1]})";
  CHECK(documents_of(folder.file("a.jsonl", lines)) == Rows{"a$", "bc"});
  CHECK_FAILS(
      DataError, "line 1: attention_mask has no 0 or 1 for each of the 2 ids",
      documents_of(folder.file("b.jsonl", R"({"input_ids": [5, 6], "attention_mask": [1]})")));
}

TEST_CASE("Parquet files, and Arrow files and streams, give what pyarrow wrote" * needs_tables()) {
  const TextFolder folder;
  for (const std::string name : {"kinds.parquet", "kinds.feather", "kinds.arrow"}) {
    CAPTURE(name);
    const TextFiles files = folder.at(recorded_texts / name);
    for (const char* column : {"text", "coded", "viewed", "raw"}) {
      CHECK(documents_of(files, {column}) == Rows{"café\n模型$", "one$", "three$"});
    }
    CHECK(documents_of(files, {"gap"}) == Rows{"a$", "c$"});
    CHECK(documents_of(files, {"translation.de"}) == Rows{"drei$", "eins$", "eins$"});
    CHECK(documents_of(files, {"input_ids"}) == Rows{"\1\2$", "\3"});
    CHECK_FAILS(DataError, "neither text nor a list of ids", documents_of(files, {"meta.tags"}));
    CHECK_FAILS(DataError, "'translation.en'", documents_of(files, {"translation"}));

    const std::string bytes = contents(recorded_texts / name);
    CHECK(documents_of(folder.file("unnamed_" + name + ".bin", bytes)).size() == 3);
    CHECK_FAILS(DataError, "replace it with a good copy",
                documents_of(folder.file(name, bytes.substr(0, bytes.size() - 100))));
  }
}

TEST_CASE("a bad file is refused with its place and a fix, and leaves no draft") {
  const TextFolder folder;
  const auto refuses = [&](const char* name, const std::string& bytes, const char* message) {
    CHECK_FAILS(DataError, message, documents_of(folder.file(name, bytes)));
  };
  refuses("a.txt", " \n", "there is no text in");
  refuses("a.txt", "a\ncaf\xe9 b", "a.txt, line 2: the text is not valid UTF-8");
  refuses("a.txt", "a\0b\0"s, "UTF-16 without a byte order mark");
  refuses("a.txt.gz", gzipped(repeated("abc", 100)).substr(0, 15), "is truncated");
  refuses("a.zip", "PK\3\4", "unpack it");
  refuses("a.csv", "text\na\n", "is CSV");
  refuses("a.jsonl", "", "there is no text in");
  refuses("a.jsonl", R"({"body": "a"})", "no column 'text', but has ['body']");
  refuses("a.jsonl", "{\"text\": \"a\"}\n{\"text\": ", "line 2");
  refuses("a.jsonl", "{\"text\": \"a\"}\n{}", "line 2: the record has no 'text'");
  refuses("a.json", R"([{"text": "a"}])", "jq -c");
  refuses("a.jsonl", "{\"text\": " + repeated("[", 100'000) + "}", "nested over 64 deep");
  refuses("a.jsonl", R"({"text": "a", "score": NaN})", "not valid JSON (column 24");
  refuses("a.jsonl", R"({"text": "\ud83d"})", "surrogate");
  refuses("a.jsonl", R"({"input_ids": [260]})", "the id 260, but the tokenizer's are 0 to 259");
  refuses("a.jsonl", "{\"text\": \"a\"}\n{\"text\": [5]}", "both text and ids");
  refuses("a.tsv", "id\ttext\n1\ta\tb\n", "line 2: there are 3 cells");
  CHECK_FAILS(DataError, "has no columns", documents_of(folder.file("b.txt", "a"), {"text"}));
  CHECK_FAILS(ConfigError, "line_by_line is for plain text",
              documents_of(folder.file("b.jsonl", R"({"text": "a\nb"})"), {.line_by_line = true}));
  CHECK_FAILS(DataError, "use_synthetic", documents_of(folder.at(folder / "missing")));
  for (const std::string& name : names_in(folder.cache())) CHECK(name.ends_with(".lock"));
}

TEST_CASE("a folder gives the files that have the split in their names or their folders'") {
  const TextFolder folder;
  for (const char* name : {"c4-train.0.txt", "train/1.txt", "Dev.txt", "test_a.txt", "latest.txt",
                           "original/train.txt", "train/README.txt", "train/.hidden.txt"}) {
    folder.write("data/"s + name, name);
  }
  folder.write("data/train/state.json", "{}");
  const auto split = [&](const char* name) {
    return documents_of(folder.at(folder / "data", name));
  };
  CHECK(split("train") == Rows{"c4-train.0.txt$", "train/1.txt$"});
  CHECK(split("validation") == Rows{"Dev.txt$"});
  CHECK(split("test") == Rows{"test_a.txt$"});

  folder.write("books/a.txt", "a");
  folder.write("books/b.txt", "b");
  CHECK(documents_of(folder.at(folder / "books")) == Rows{"a$", "b$"});
  CHECK_FAILS(DataError, "holdout", documents_of(folder.at(folder / "books", "validation")));
}

TEST_CASE("a letter beyond ASCII does not end a word of a file's name") {
  const TextFolder folder;
  folder.write("books/médiéval.txt", "a");
  folder.write("books/emma.txt", "b");
  CHECK(documents_of(folder.at(folder / "books")) == Rows{"a$", "b$"});
}

TEST_CASE("a folder's text is neither read twice nor left out without a word") {
  const TextFolder folder;
  folder.write("shards/0.txt", "a");
  folder.write("shards/0.txt.gz", gzipped("a"));
  folder.write("shards/1.txt.gz", gzipped("b"));
  CHECK(documents_of(folder.at(folder / "shards")) == Rows{"a$", "b$"});
  folder.write("shards/2.txt.zst", "\x28\xb5\x2f\xfd");
  CHECK_FAILS(DataError, "2.txt.zst is packed", documents_of(folder.at(folder / "shards")));

  folder.write("books/the-train.txt", "a");
  folder.write("books/emma.txt", "b");
  CHECK(documents_of(folder.at(folder / "books")) == Rows{"a$"});
  folder.write("books/ulysses.txt", "c");
  CHECK_FAILS(DataError, "such as emma.txt, have none", documents_of(folder.at(folder / "books")));
}

TEST_CASE("in a folder, a token file stands in only for the text of its name") {
  const TextFolder folder;
  const fs::path text = folder.write("data/a.txt.gz", gzipped("a\nb"));
  write_token_file(folder / "data/a.tokens",
                   {.inputs = {text}, .tokenizer_name = "bytes", .line_by_line = true});
  TextFiles files = folder.at(folder / "data");
  CHECK(documents_of(files) == Rows{"a$", "b$"});
  CHECK(!exists(folder.cache()));
  files.datadir = {folder.write("data/c.txt", "c"), folder / "data/a.tokens", text};
  CHECK(documents_of(files) == Rows{"a\nb$", "a$", "b$", "c$"});
  CHECK_FAILS(DataError, "may or may not be part of", documents_of(folder.at(folder / "data")));
}

TEST_CASE("a token file has the layout of version 1") {
  const TextFolder folder;
  write_token_file(folder / "a.tokens", {.inputs = {folder.write("a.txt", "ab\nc\n")},
                                         .tokenizer_name = "bytes",
                                         .line_by_line = true});
  const std::string json =
      R"({"has_labels":false,"largest_id":103,"pretokenized":false,"records":2,"separator":2,)"
      R"("sources":"","texts_per_record":1,"tokenizer_fingerprint":"bytes",)"
      R"("tokenizer_name":"bytes","tokens":5})";
  const auto number = [](size_t value) { return static_cast<char>(value) + std::string(7, '\0'); };
  const std::string bytes = "CMPRTOKS\1\0\0\0\2\0\0\0e\0f\0\2\0g\0\2\0\0\0\0\0\0\0"s + number(3) +
                            number(5) + json + number(json.size());
  CHECK(contents(folder / "a.tokens") == bytes);
  // Whatever a later release writes, it must still read these bytes.
  CHECK(documents_of(folder.file("b.tokens", bytes)) == Rows{"ab$", "c$"});

  CHECK_FAILS(DataError, "version 2",
              documents_of(folder.file("b.tokens", std::string(bytes).replace(8, 1, "\2"))));
  for (size_t size = 8; size < bytes.size(); ++size) {
    CHECK_FAILS(DataError, "truncated or damaged",
                documents_of(folder.file("b.tokens", bytes.substr(0, size))));
  }
  TextFiles files = folder.at(folder / "a.tokens");
  files.tokenizer_name = tiny_tokenizers / "gpt2";
  CHECK_FAILS(DataError, "was made by the tokenizer 'bytes'", documents_of(files));
}

TEST_CASE("the fingerprints that token files store stay what they are") {
  // If one changed, users' token files would be refused as those of another tokenizer.
  const std::map<std::string, std::string> stored{
      {"bert", "1e44e4aa67ccac06eb8d6c8775b315f9ade65d93e7adac2af60410a29e279ef2"},
      {"characters", "c85bb9c4130c2d3d38dcde49e69f4b94f356e70190f7fe7d4eaff8b62e339014"},
      {"gpt2", "2572ca6001040c5c1a484566a6151bb18418909aad86e7646f0ea78627fdbd35"},
      {"roberta", "a9e81e0f63518a40868232eaa22e5ca729923c2967e126814208a4c7af466269"},
      {"sentence_piece", "fdee4d3805d7d8db7d00fcae2de5ceced7856ab6ae0a594307ae95165ec5cd01"},
      {"unigram", "c92be89b3d8e9c87232e1c9b2baee0df1d6674423856e3e518f7de0fecb94fce"}};
  for (const auto& [name, fingerprint] : stored) {
    CHECK(load_tokenizer(tiny_tokenizers / name)->fingerprint() == fingerprint);
  }
}

TEST_CASE("stored ids do not outlive a change of the tokenizer's end id") {
  const TextFolder folder;
  TextFiles files = folder.file("a.txt", "a");
  fs::copy(tiny_tokenizers / "bert", folder / "bert");
  files.tokenizer_name = folder / "bert";
  const auto end_id = [&] {
    return all_of(*Lm::make({.files = files, .max_seq_length = 2}))["input_ids"][0][1]
        .item<int64_t>();
  };
  CHECK(end_id() == 3);
  write_token_file(folder / "a.tokens",
                   {.inputs = files.datadir, .tokenizer_name = *files.tokenizer_name});

  folder.write(
      "bert/tokenizer_config.json",
      contents(folder / "bert/tokenizer_config.json").insert(1, R"("eos_token": "[MASK]",)"));
  CHECK(end_id() == 4);
  files.datadir = {folder / "a.tokens"};
  CHECK_FAILS(DataError, "ends a text with another id", end_id());
}

TEST_CASE("ids above 65,535 survive a token file") {
  const TextFolder folder;
  std::string vocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";
  for (int id = 5; id < 70'000; ++id) vocabulary += fmt::format("w{}\n", id);
  TextFiles files = folder.file("a.txt", "w69999 w65536 w7");
  files.tokenizer_name = folder.write("wide/vocab.txt", vocabulary).parent_path();
  const at::Tensor ids = all_of(*Lm::make({.files = files, .max_seq_length = 4}))["input_ids"];
  CHECK(ids[0].equal(at::tensor({69'999, 65'536, 7, 3}, at::kLong)));
}

TEST_CASE("a long text, cut up among any number of threads, has the ids of the whole") {
  const TextFolder folder;
  const std::string text =
      repeated("The trainer  reads the text,\n\n and 模型 learns. It's café ", 20'000);
  const fs::path input = folder.write("a.txt", text);
  for (const std::string name : {"gpt2", "bert", "unigram", "sentence_piece"}) {
    CAPTURE(name);
    TokenizeOptions options{
        .inputs = {input}, .tokenizer_name = tiny_tokenizers / name, .threads = 1};
    write_token_file(folder / "one.tokens", options);
    options.threads = 3;
    write_token_file(folder / "three.tokens", options);
    const std::string bytes = contents(folder / "one.tokens");
    CHECK(bool(bytes == contents(folder / "three.tokens")));

    const auto tokenizer = load_tokenizer(options.tokenizer_name);
    std::vector<int64_t> expected = tokenizer->encode(text);
    expected.push_back(*tokenizer->special_ids().end);
    const auto* ids = reinterpret_cast<const uint16_t*>(&bytes[sizeof(detail::TokenFileHeader)]);
    REQUIRE(bytes.size() > 2 * expected.size());
    CHECK(std::equal(expected.begin(), expected.end(), ids));
  }
}

TEST_CASE("progress runs from nothing to all, and stopping it keeps the earlier file") {
  const TextFolder folder;
  const fs::path output = folder.write("a.tokens", "earlier");
  TokenizeOptions options{.inputs = {folder.write("a.txt", repeated("abc ", 500'000))},
                          .tokenizer_name = "bytes"};
  options.progress = [](int64_t done, int64_t /*total*/) {
    if (done > 0) throw Error("stop");
  };
  CHECK_FAILS(Error, "stop", write_token_file(output, options));
  CHECK(contents(output) == "earlier");
  CHECK(names_in(folder.path()) == Rows{"a.tokens", "a.txt"});

  std::vector<double> shares;
  options.progress = [&](int64_t done, int64_t total) { shares.push_back(1.0 * done / total); };
  write_token_file(output, options);
  REQUIRE(shares.size() > 2);
  CHECK(std::ranges::is_sorted(shares));
  CHECK(shares.front() == 0);
  CHECK(shares.back() == 1);
  CHECK_FAILS(ConfigError, "one of the inputs", write_token_file(folder / "a.txt", options));
}

TEST_CASE("text is tokenized once, and again only if it changes or its tokens are damaged") {
  const TextFolder folder;
  TextFiles files = folder.file("a.txt", "one");
  std::atomic<int> times = 0;
  files.progress = [&](int64_t done, int64_t /*total*/) { times += done == 0 ? 1 : 0; };
  auto other_reader = std::async(std::launch::async, [&] { return documents_of(files); });
  CHECK(documents_of(files) == Rows{"one$"});
  CHECK(other_reader.get() == Rows{"one$"});
  CHECK(times == 1);

  const auto written = last_write_time(folder / "a.txt");
  last_write_time(folder.write("a.txt", "two"), written + std::chrono::seconds(1));
  CHECK(documents_of(files) == Rows{"two$"});
  const fs::path cached = folder.cache() / names_in(folder.cache()).front();
  resize_file(cached, 40);
  folder.write(cached.string() + ".killed.tmp", "");
  CHECK(documents_of(files) == Rows{"two$"});
  CHECK(times == 3);
  // The token file and its lock.
  CHECK(names_in(folder.cache()).size() == 2);

  files.cache_dir = folder / "a.txt/cache";
  CHECK_FAILS(DataError, "set cache_dir", documents_of(files));
}

TEST_CASE("mutated files of text are read or refused" * needs_tables()) {
  const TextFolder folder;
  Files files{{"a.jsonl", "{\"text\": \"a\", \"b\": {\"c\": [1]}}\n{\"text\": \"\\u00e9\"}\n"},
              {"a.tsv", "id\ttext\r\n1\t\"a \"\"b\"\"\"\r\n2\té"},
              {"a.txt", "\xff\xfe\xe9\0\r\0\n\0b\0 \0\x3d\xd8\0\xde"s}};
  for (const char* name : {"kinds.parquet", "kinds.feather", "kinds.arrow"}) {
    files[name] = contents(recorded_texts / name);
  }
  write_token_file(folder / "a.tokens",
                   {.inputs = {recorded_texts / "kinds.arrow"}, .tokenizer_name = "bytes"});
  files["a.tokens"] = contents(folder / "a.tokens");
  for (const auto& [name, bytes] : files) {
    int refused = 0;
    for (int seed = 0; seed < 100; ++seed) {
      try {
        documents_of(folder.file(fmt::format("{}/{}", seed, name), mutated(bytes, seed)));
      } catch (const DataError&) {
        ++refused;
      }
    }
    CHECK(refused > 0);
  }
}

}  // namespace
}  // namespace composer::test::text_files_test
