// The datasets of text in a run, and `composer data`.
#include <csignal>
#include <fstream>
#include <map>
#include <string>

#include <sys/stat.h>

#include <composer/datasets/text_mixins.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/composer_process.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::text_data_test {
namespace {

namespace fs = std::filesystem;

const std::string gpt2 =
    "gpt2: {model_config: {vocab_size: 260, n_embd: 8, n_head: 2, n_layer: 1, "
    "embd_pdrop: 0, attn_pdrop: 0, resid_pdrop: 0}}";
const std::string bert_config =
    "{model_config: {vocab_size: 260, hidden_size: 8, intermediate_size: 8, "
    "num_attention_heads: 2, num_hidden_layers: 1, "
    "hidden_dropout_prob: 0, attention_probs_dropout_prob: 0}}";

/// `data.tsv` has the columns of every dataset of text, and rows of many lengths.
struct TextWorkspace : Workspace {
  TextWorkspace() {
    std::string rows = "text\tsource\ttarget\tsentence\tlabel\n";
    for (int i = 0; i < 12; ++i) {
      rows += fmt::format("{0}\t{0}\t{1}\t{0}\t{2}\n", std::string(1 + i, 'a' + i), i * i, i % 2);
    }
    write("data.tsv", rows);
  }

  std::string files() const {
    return fmt::format("datadir: {}, tokenizer_name: bytes", (*this / "data.tsv").string());
  }

  std::string yaml(const std::string& model, const std::string& training,
                   const std::string& evaluation = "") const {
    return fmt::format(
        "model: {{{}}}\ntrain_dataset: {{{}}}\n{}max_duration: 5ba\ntrain_batch_size: 4\nseed: 3\n"
        "run_name: text\noutput_dir: {}\nprogress_bar: false\nlog_to_console: false\n",
        model, training, evaluation.empty() ? "" : "val_dataset: {" + evaluation + "}\n",
        path().string());
  }

  ScopedVariable cache{"XDG_CACHE_HOME", path()};
};

RunHparams run_of(const std::string& yaml) {
  return load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
}

void check_reloads_resumes_and_splits(const RunHparams& run) {
  const at::Tensor weights = trained_weights(assemble(run));
  CHECK(!weights.equal(weights_of(*assemble(run).model)));
  CHECK(trained_weights(assemble(run_of(dump(run)))).equal(weights));

  Trainer first(assemble(run));
  for (int i = 0; i < 2; ++i) first.step();
  Trainer second(assemble(run));
  second.restore_state(first.save_state());
  second.fit();
  CHECK(weights_of(*second.state().model).equal(weights));

  RunHparams split = run;
  split.trainer.device_train_microbatch_size = CountOrAuto{3};
  CHECK(trained_weights(assemble(split)).allclose(weights, 1e-5, 1e-5));
}

TEST_CASE(
    "every dataset of text, real or synthetic, reloads, resumes and splits into microbatches") {
  const TextWorkspace folder;
  const std::multimap<std::string_view, std::pair<std::string, std::string>> runs{
      {"lm", {gpt2, "max_seq_length: 8"}},
      {"lm",
       {"language_model: {lm: {model_dims: 8, num_layers: 1}}",
        "max_seq_length: 8, group_method: pack"}},
      {"lm", {"bert: " + bert_config, "max_seq_length: 8, use_masked_lm: true"}},
      {"c4", {gpt2, "max_seq_len: 8, num_samples: 16, group_method: truncate"}},
      {"c4", {gpt2, "max_seq_len: 8, num_samples: 16, group_method: pack"}},
      {"glue", {"bert_classification: " + bert_config, "task: sst2, max_seq_length: 8"}},
      {"parallel_text",
       {"sequence_model: {model: {model_dims: 8, num_layers: 1}}", "max_seq_length: 16"}}};
  const Registry registry = builtin_registry();
  for (const PluginInfo& plugin : registry.plugins("dataset")) {
    CAPTURE(plugin.name);
    const bool is_text = registry.choose<Dataset>(plugin.name).find<TextFiles>() != nullptr;
    CHECK(is_text == runs.contains(plugin.name));
  }
  for (const auto& [name, settings] : runs) {
    for (const bool synthetic : {false, true}) {
      const std::string data = fmt::format("{}: {{{}, {}, use_synthetic: {}}}", name,
                                           folder.files(), settings.second, synthetic);
      CAPTURE(data);
      check_reloads_resumes_and_splits(run_of(folder.yaml(settings.first, data)));
    }
  }
}

TEST_CASE("an evaluation set has training's tokenizer, and none of its text") {
  const TextWorkspace folder;
  const std::string training = "lm: {max_seq_length: 8, holdout: 4, " + folder.files() + "}";
  const auto evaluated = [&](const std::string& file, const std::string& keys) {
    const std::string data = fmt::format("lm: {{datadir: {}, {}}}", (folder / file).string(), keys);
    return assemble(run_of(folder.yaml(gpt2, training, data))).evaluators.at(0).data;
  };
  const std::string held = "holdout: 4, use_holdout: true, ";
  CHECK(evaluated("./data.tsv", held + "max_seq_length: 8")->size() == 4);
  CHECK_FAILS(ConfigError, "into other rows", evaluated("./data.tsv", held + "max_seq_length: 9"));
  CHECK_FAILS(
      ConfigError, "make the two equal",
      evaluated("data.tsv", "holdout: 5, use_holdout: true, max_seq_length: 8, split: test"));
  CHECK_FAILS(ConfigError, "the very files", evaluated("data.tsv", "split: validation"));

  folder.write("other.txt", std::string(100, 'a'));
  CHECK(evaluated("other.txt", "holdout: 5, use_holdout: true, max_seq_length: 9")->size() == 5);
  CHECK_FAILS(
      ConfigError, "another tokenizer",
      evaluated("other.txt", "max_seq_length: 8, tokenizer_name: tests/tokenizers/recorded/gpt2"));
}

TEST_CASE("an evaluation set may share no file with training's other files") {
  const TextWorkspace folder;
  for (const char* name : {"books/a.txt", "books/b.txt", "c.txt"})
    folder.write(name, std::string(99, 'a'));
  const auto lm = [&](const char* place) {
    return fmt::format("lm: {{datadir: {}, tokenizer_name: bytes, max_seq_length: 8}}",
                       (folder / place).string());
  };
  const auto evaluated = [&](const char* place) {
    return assemble(run_of(folder.yaml(gpt2, lm("books"), lm(place)))).evaluators.at(0).data;
  };
  CHECK_FAILS(ConfigError, "books/b.txt; leave it to one of them", evaluated("books/b.txt"));
  CHECK(evaluated("c.txt")->size() == 12);
  CHECK(evaluated("books")->size() == 25);
}

TEST_CASE("a run on the file of `composer data tokenize` is the run on its text") {
  const TextWorkspace folder;
  const Outcome outcome =
      folder.run({"data", "tokenize", "data.tsv", "--tokenizer", "bytes", "-o", "data.tokens"});
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "Wrote 90 tokens in 12 documents to data.tokens\n");
  const auto weights = [&](const char* file) {
    return trained_weights(assemble(run_of(folder.yaml(
        gpt2, fmt::format("lm: {{datadir: {}, tokenizer_name: bytes, max_seq_length: 8}}",
                          (folder / file).string())))));
  };
  CHECK(weights("data.tokens").equal(weights("data.tsv")));
}

TEST_CASE("`composer data tokenize` names what is wrong, and overwrites nothing") {
  const TextWorkspace folder;
  folder.write("old.tokens", "old");
  const auto refuses = [&](std::vector<std::string> words, int status, const char* message) {
    words.insert(words.begin(), {"data", "tokenize", "--tokenizer=bytes"});
    const Outcome outcome = folder.run(words);
    CHECK(outcome.status == status);
    CHECK(outcome.err == doctest::Contains(message));
  };
  refuses({"data.tsv"}, 2, "give --output NAME.tokens");
  refuses({"data.tsv", "--output=old.tokens"}, 2, "old.tokens exists");
  refuses({"data.tsv", "--output=a.tokens", "--threads=-1"}, 2, "--threads is -1");
  refuses({"data.tsv", "--output=a.tokens", "--column=body"}, 1, "no column 'body'");
  CHECK(folder.read("old.tokens") == "old");
  CHECK(!exists(folder / "a.tokens"));
}

TEST_CASE("`composer data tokenize` leaves nothing when a signal stops it") {
  const TemporaryFolder folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const ComposerProcess process(
      folder.path(), {"data", "tokenize", "pipe", "--tokenizer=bytes", "--output=out/a.tokens"});
  {
    // This opens when the other end does, by when the draft exists.
    std::ofstream pipe(folder / "pipe");
    // A write after the signal could find the reader gone, and raise SIGPIPE here.
    pipe << "some text" << std::flush;
    CHECK(!fs::is_empty(folder / "out"));
    ::kill(process.id(), SIGTERM);
  }
  CHECK(process.wait().status == 128 + SIGTERM);
  CHECK(fs::is_empty(folder / "out"));
}

TEST_CASE("glue predicts a split without labels, which it will not score") {
  const TextWorkspace folder;
  folder.write("test.tsv", "index\tsentence\n0\ta\n1\tb\n2\tc\n");
  folder.write("run.yaml",
               folder.yaml("bert_classification: " + bert_config,
                           "glue: {task: sst2, max_seq_length: 8, " + folder.files() + "}"));
  REQUIRE(folder.run({"-f", "run.yaml", "--save_folder=saved"}).status == 0);
  const auto on_test = [&](std::vector<std::string> words) {
    words.insert(words.end(), {"-f", "run.yaml", "--load_path=saved/latest", "--val_dataset",
                               "{glue: {task: sst2, max_seq_length: 8, datadir: test.tsv}}"});
    return folder.run(words);
  };
  CHECK(on_test({"predict", "--output=p.safetensors"}).out == doctest::Contains("logits [3, 2]"));
  CHECK(on_test({"eval"}).err == doctest::Contains("use it only to predict"));
}

}  // namespace
}  // namespace composer::test::text_data_test
