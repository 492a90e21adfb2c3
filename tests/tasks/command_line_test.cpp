#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/checkpoint/safetensors.h>

#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::command_line_test {

using doctest::Contains;
using nlohmann::json;

namespace {

/// Trains until its few lines of text are known by heart.
struct TextRun : Workspace {
  explicit TextRun(const std::string& model_and_data) {
    write("run.yaml", model_and_data + R"(
optimizers: {adam: {lr: 0.02}}
max_duration: 80ba
train_batch_size: 2
eval_interval: 80ba
run_name: toy
seed: 1
)");
  }

  void train() const {
    succeed({"train", "--save_folder", "saved", "--save_interval", "80ba", "--autoresume"});
  }
  std::string predict(std::vector<std::string> words) const {
    words.insert(words.begin(), {"predict", "--load_path", "saved"});
    return succeed(words);
  }
  std::string refusal(std::vector<std::string> words) const {
    words.insert(words.begin(), {"predict", "--load_path", "saved", "-f", "run.yaml"});
    const Outcome outcome = run(words);
    CHECK(outcome.status == 2);
    return outcome.err;
  }
  std::vector<json> records(std::string_view name) const {
    std::vector<json> all;
    std::istringstream lines(read(name));
    for (std::string line; std::getline(lines, line);) all.push_back(json::parse(line));
    return all;
  }

 private:
  std::string succeed(std::vector<std::string> words) const {
    words.insert(words.end(), {"-f", "run.yaml"});
    const Outcome outcome = run(words);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.out;
  }
};

}  // namespace

TEST_CASE("predict translates prompts and a dataset") {
  const TextRun folder(R"(model:
  sequence_model: {model: {model_dims: 32, num_layers: 1}, decoder: {seqlen: 8}}
train_dataset: &pairs
  parallel_text: {source_file: en, target_file: de, tokenizer_name: bytes, max_seq_length: 8,
                  cache_dir: cache, drop_last: false}
val_dataset: *pairs)");
  folder.write("en", "one\ntwo\ntwelve\n");
  folder.write("de", "eins\nzwei\nzwölf\n");
  folder.train();
  CHECK(folder.predict({"--prompt", "twelve", "--prompt", "one"}) == "zwölf\neins\n");

  CHECK(folder.predict({"--output", "all.jsonl"}) == Contains("metrics/predict/exact_match  1\n"));
  json record = folder.records("all.jsonl").at(1);
  CHECK(record.at("logprobs").size() == 6);
  record.erase("logprobs");
  CHECK(record.dump() == R"({"decode_length":6,"decoded":"zwei","ids":[1,126,123,105,109,2],)"
                         R"("source":"two","target":"zwei"})");

  // The two batches have longest rows of other lengths.
  folder.predict({"--output", "all.safetensors"});
  const NamedTensors outputs = read_safetensors(folder / "all.safetensors");
  CHECK(outputs.at("decode_lengths").equal(at::tensor({6, 6, 8}, at::kLong)));
  CHECK(outputs.at("output_ids").slice(1, 1).equal(outputs.at("tgt.labels")));
  CHECK(outputs.at("src.paddings").equal((outputs.at("src.ids") == 0).to(at::kFloat)));

  CHECK(folder.predict({"-o", "some.jsonl", "--val_dataset.parallel_text.target_file=null"}) !=
        Contains("exact_match"));
  CHECK(folder.records("some.jsonl").at(0).at("target").is_null());

  // Prompts need the dataset's tokenizer, and not its text.
  std::filesystem::remove(folder / "en");
  CHECK(folder.predict({"--prompt", "two"}) == "zwei\n");
}

TEST_CASE("predict continues prompts and a dataset's prefixes, as generate did while training") {
  const TextRun folder(R"(model:
  language_model: {lm: {model_dims: 32, num_layers: 1}}
train_dataset: &text
  lm: {datadir: text.txt, line_by_line: true, group_method: truncate, tokenizer_name: bytes,
       max_seq_length: 12, cache_dir: cache}
val_dataset: *text
callbacks: {generate: {prompts: [abc], interval: 50ba}})");
  folder.write("text.txt", "abcdefgh\n0123456789\n");
  folder.train();
  // Launched again, the finished run adds nothing.
  folder.train();
  const std::vector<json> samples = folder.records("runs/toy/generations.jsonl");
  REQUIRE(samples.size() == 2);
  CHECK(samples[1].dump() == R"({"generation":"defgh","prompt":"abc","time/batch":80})");

  CHECK(folder.predict({"--prompt", "abc", "--prompt", "0"}) == "abcdefgh\n0123456789\n");
  CHECK(folder.predict({"--prompt", "0", "--max_decode_steps", "2"}) == "012\n");

  CHECK(folder.predict({"--output", "all.jsonl", "--seqlen", "12"}) == Contains("num_decoded  2"));
  std::set<std::string> decoded;
  for (const json& record : folder.records("all.jsonl")) {
    const auto text = record.at("decoded").get<std::string>();
    CHECK(text == record.at("original").get<std::string>());
    CHECK(text.substr(0, record.at("prefix_length")) == record.at("prefix").get<std::string>());
    decoded.insert(text);
  }
  CHECK(decoded == std::set<std::string>{"abcdefgh", "0123456789"});

  CHECK(folder.refusal({"--output", "all.jsonl"}) == Contains("set the model's decoder.seqlen"));
  CHECK(folder
            .run({"predict", "-f", "run.yaml", "--load_path", "saved", "--prompt", "a", "--seqlen",
                  "1000000", "--memory_limit", "100MB"})
            .err == Contains("fewer tokens"));
  CHECK(folder.refusal({"--prompt", "a", "-o", "a.safetensors"}) == Contains("NAME.jsonl"));

  // These fail before anything is decoded.
  std::filesystem::create_directory(folder / "folder.jsonl");
  CHECK(folder.refusal({"--prompt", "a", "-o", "folder.jsonl"}) == Contains("is a folder"));
  const Outcome blocked = folder.run({"predict", "-f", "run.yaml", "--load_path", "saved",
                                      "--prompt", "a", "-o", "text.txt/a.jsonl"});
  CHECK(blocked.err == Contains("cannot create the folder"));
  CHECK(blocked.out.empty());
}

TEST_CASE("an evaluation set is too long only if one of its rows is, even the last") {
  const TextRun folder(R"(model:
  sequence_model: {model: {model_dims: 8, num_layers: 1, learnt_positions: 4}}
train_dataset:
  parallel_text: &pairs {source_file: short, target_file: short, tokenizer_name: bytes,
                         max_seq_length: 16, cache_dir: cache}
val_dataset:
  parallel_text: {<<: *pairs, source_file: sources, target_file: targets})");
  std::string lines;
  for (int i = 0; i < 150; ++i) lines += "abc\n";
  folder.write("short", lines);
  const auto train = [&](const char* last_source, const char* last_target) {
    folder.write("sources", lines + last_source);
    folder.write("targets", lines + last_target);
    return folder.run({"train", "-f", "run.yaml", "--max_duration", "1ba"});
  };
  CHECK(train("ab", "ab").status == 0);
  CHECK(train("abcd", "a").err == Contains("evaluation set 'eval': a row of 5 tokens is too long"));
  CHECK(train("a", "abcde").err ==
        Contains("evaluation set 'eval': a row of 6 tokens is too long"));
}

}  // namespace composer::test::command_line_test
