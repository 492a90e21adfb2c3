// The batches of lm, c4, glue and parallel_text, real and synthetic.
#include <algorithm>
#include <sstream>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/c4.h>
#include <composer/datasets/detail/text/id_rows.h>
#include <composer/datasets/glue.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/parallel_text.h>
#include <composer/datasets/token_files.h>

#include <tests/datasets/helpers.h>
#include <tests/datasets/texts.h>
#include <tests/support/needs.h>
#include <tests/tokenizers/recorded.h>

#include <tests/support/test.h>

namespace composer::test::text_batches_test {
namespace {

constexpr Documents lines{.line_by_line = true};

Rows sorted(Rows rows) {
  std::ranges::sort(rows);
  return rows;
}

Rows inputs_of(const std::shared_ptr<Dataset>& data) { return rows_of(all_of(*data)["input_ids"]); }

Rows field_names(const Batch& batch) {
  Rows names;
  for (const Batch::Field& field : batch.fields()) names.push_back(field.name);
  return names;
}

double share_of(const at::Tensor& flags) { return flags.to(at::kDouble).mean().item<double>(); }

TEST_CASE("documents are joined, packed, or given a row each") {
  const TextFolder folder;
  const TextFiles files =
      folder.file("a.jsonl", "{\"text\": \"ab\"}\n{\"text\": \"cdefgh\"}\n{\"text\": \"ijk\"}");
  const auto batch_by = [&](GroupMethod method, int64_t rows) {
    return all_of(*C4::make({.files = files,
                             .num_samples = rows,
                             .max_seq_len = 6,
                             .group_method = method,
                             .sampling = {.shuffle = false}}));
  };
  const Batch joined = batch_by(GroupMethod::concat, 3);
  CHECK(field_names(joined) == Rows{"input_ids", "labels"});
  CHECK(rows_of(joined["input_ids"]) == Rows{"ab$cde", "fgh$ij", "ab$cde"});
  CHECK(joined["labels"].equal(joined["input_ids"]));

  const Batch packed = batch_by(GroupMethod::pack, 2);
  CHECK(rows_of(packed["input_ids"]) == Rows{"ab$cde", "fgh$ij"});
  CHECK(rows_of(packed["labels"]) == Rows{"-b$-de", "-gh$-j"});
  CHECK(digits_of(packed["segment_ids"]) == Rows{"111222", "111122"});
  CHECK(digits_of(packed["segment_pos"]) == Rows{"012012", "012301"});

  const Batch apart = batch_by(GroupMethod::truncate, 3);
  CHECK(rows_of(apart["input_ids"]) == Rows{"ab$___", "cdefgh", "ijk$__"});
  CHECK(rows_of(apart["labels"]) == Rows{"ab$---", "cdefgh", "ijk$--"});
  CHECK(digits_of(apart["attention_mask"]) == Rows{"111000", "111111", "111100"});
}

TEST_CASE("a row may span token files") {
  const TextFolder folder;
  for (const std::string text : {"ab", "cd"}) {
    write_token_file(folder / (text + ".tokens"),
                     {.inputs = {folder.write("text", text)}, .tokenizer_name = "bytes"});
  }
  const Batch batch = all_of(*Lm::make(
      {.files = folder.at(folder.path()), .max_seq_length = 5, .group_method = GroupMethod::pack}));
  CHECK(rows_of(batch["input_ids"]) == Rows{"ab$cd"});
  CHECK(digits_of(batch["segment_ids"]) == Rows{"11122"});
}

TEST_CASE("lm holds out its last rows, and serves as many of the others as it is asked for") {
  const TextFolder folder;
  const LmHparams whole{.files = folder.file("a.txt", "aabbccddeeffgghhiijj"), .max_seq_length = 2};
  const auto rows = [&](const auto& change) {
    LmHparams hparams = whole;
    change(hparams);
    return inputs_of(Lm::make(hparams));
  };
  const Rows all = inputs_of(Lm::make(whole));
  const Rows in_order = sorted(all);
  CHECK(in_order == Rows{"aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh", "ii", "jj"});
  CHECK(rows([](auto& lm) { lm.seed = 6; }) != all);
  CHECK(rows([](auto& lm) { lm.num_tokens = 7; }) == Rows(all.begin(), all.begin() + 3));
  CHECK(rows([](auto& lm) { lm.subsample_ratio = 0.5; }) == Rows(all.begin(), all.begin() + 5));
  CHECK(sorted(rows([](auto& lm) { lm.holdout = {2, true}; })) == Rows{"ii", "jj"});
  CHECK(sorted(rows([](auto& lm) { lm.holdout = {2}; })) ==
        Rows(in_order.begin(), in_order.end() - 2));

  CHECK_FAILS(ConfigError, "has only 20", rows([](auto& lm) { lm.num_tokens = 22; }));
  CHECK_FAILS(ConfigError, "only 10 samples", rows([](auto& lm) { lm.holdout = {10}; }));
  CHECK_FAILS(ConfigError, "do not fill one row", rows([](auto& lm) { lm.max_seq_length = 22; }));
  CHECK_FAILS(ConfigError, "needs tokenizer_name",
              rows([](auto& lm) { lm.files.tokenizer_name = {}; }));
  CHECK_FAILS(ConfigError, "set datadir", rows([](auto& lm) { lm.files.datadir.clear(); }));
  CHECK_FAILS(ConfigError, "the token id 110, but the model's vocab_size is 110",
              Lm::make(whole)->use_vocabulary(110));
  CHECK_NOTHROW(Lm::make(whole)->use_vocabulary(111));
}

TEST_CASE("masking has BERT's shares, spares special ids, and is keyed by epoch and sample") {
  const TextFolder folder;
  LmHparams hparams{.files = folder.file("a.txt", std::string(200'000, 'a')),
                    .max_seq_length = 1002,
                    .use_masked_lm = true};
  const auto data = Lm::make(hparams);
  const Batch batch = all_of(*data);
  const at::Tensor text = batch["input_ids"].slice(1, 1, -1);
  const at::Tensor chosen = batch["labels"].slice(1, 1, -1).ne(-100);
  const at::Tensor shown = text.masked_select(chosen);
  constexpr int letter = 4 + 'a';
  // Each margin is about five standard deviations.
  CHECK(std::abs(share_of(chosen) - 0.15) < 0.004);
  CHECK(std::abs(share_of(shown.eq(3)) - 0.8) < 0.012);
  CHECK(std::abs(share_of(shown.eq(letter)) - 0.1) < 0.009);
  CHECK(share_of(text.masked_select(chosen.logical_not()).eq(letter)) == 1);
  CHECK(batch_of(*data, {7})["input_ids"][0].equal(batch["input_ids"][7]));
  CHECK(!batch_of(*data, {7}, /*key=*/1)["input_ids"][0].equal(batch["input_ids"][7]));

  hparams = {.files = folder.file("b.txt", "ab\ncdefgh"),
             .documents = lines,
             .max_seq_length = 6,
             .use_masked_lm = true,
             .mlm_probability = 1};
  const auto labels = [&] { return sorted(rows_of(all_of(*Lm::make(hparams))["labels"])); };
  CHECK(labels() == Rows{"-ab-c-", "-defg-"});
  hparams.group_method = GroupMethod::truncate;
  CHECK(labels() == Rows{"-ab---", "-cdef-"});
  hparams.files.tokenizer_name = tiny_tokenizers / "gpt2";
  CHECK_FAILS(ConfigError, "no mask token", labels());
  hparams.group_method = GroupMethod::pack;
  CHECK_FAILS(ConfigError, "is for causal models", labels());
}

TEST_CASE("glue frames, cuts and pads pairs as transformers does") {
  const TextFolder folder;
  TextFiles files = folder.at(recorded_texts / "pairs.jsonl");
  files.tokenizer_name = tiny_tokenizers / "bert";
  for (const int length : {12, 13}) {
    const Batch batch =
        all_of(*Glue::make({.task = GlueTask::rte, .files = files, .max_seq_length = length}));
    CHECK(batch["labels"].equal(at::tensor({0, 1, 0, 1, 0}, at::kLong)));
    std::istringstream records(detail::read_file(files.datadir.front(), 1 << 20));
    for (int64_t row = 0; row < batch.samples(); ++row) {
      nlohmann::json record;
      records >> record;
      for (const char* field : {"input_ids", "token_type_ids", "attention_mask"}) {
        const std::vector<int64_t> expected = record[std::to_string(length)][field];
        CHECK(batch[field][row].equal(at::tensor(expected)));
      }
    }
  }
}

TEST_CASE("glue reads the layouts of the benchmark and of the hub" * needs_tables()) {
  const TextFolder folder;
  folder.write("CoLA/train.tsv", "gj04\t1\t\ta\ngj04\t0\t*\tbc\n");
  folder.write("MRPC/train.tsv", "\xef\xbb\xbfQuality\t#1 ID\t#1 String\t#2 String\n1\t9\ta\tb\n");
  const std::string mnli = "sentence1\tsentence2\tlabel1\tgold_label\n";
  folder.write("MNLI/dev_matched.tsv", mnli + "a\tb\tentailment\tneutral\n");
  folder.write("MNLI/dev_mismatched.tsv", mnli + "c\td\tneutral\tcontradiction\n");
  folder.write("stsb/train-00000-of-00001.parquet",
               detail::read_file(recorded_texts / "kinds.parquet", 1 << 20));
  const auto check = [&](GlueTask task, const char* split, const Rows& ids,
                         const at::Tensor& labels) {
    const Batch batch = all_of(*Glue::make(
        {.task = task, .files = folder.at(folder.path(), split), .padding = Padding::longest}));
    CHECK(rows_of(batch["input_ids"]).front() == ids.front());
    CHECK(rows_of(batch["input_ids"]).back() == ids.back());
    CHECK(batch["labels"].equal(labels));
  };
  check(GlueTask::cola, "train", {"^a$_", "^bc$"}, at::tensor({1, 0}, at::kLong));
  check(GlueTask::mrpc, "train", {"^a$b$"}, at::tensor({1}, at::kLong));
  check(GlueTask::mnli, "validation_matched", {"^a$b$"}, at::tensor({1}, at::kLong));
  check(GlueTask::mnli, "validation_mismatched", {"^c$d$"}, at::tensor({2}, at::kLong));
  const std::string padding(16, '_');
  check(GlueTask::stsb, "train", {"^one$three$" + padding, "^three$one$" + padding},
        at::tensor({3.8F, 0.F, 5.F}).view({3, 1}));
}

TEST_CASE("glue refuses wrong labels, and does without any only to predict") {
  const TextFolder folder;
  int files = 0;
  const auto batch = [&](const std::string& rows, bool for_prediction = false) {
    return all_of(*Glue::make(
        {.task = GlueTask::sst2,
         .files = folder.file(fmt::format("{}.tsv", ++files), "sentence\tlabel\n" + rows),
         .for_prediction = for_prediction}));
  };
  CHECK(batch("a\t Positive\nb\t0.0")["labels"].equal(at::tensor({1, 0}, at::kLong)));
  CHECK_FAILS(DataError, "line 3: the label '2' is no class", batch("a\t1\nb\t2"));
  CHECK_FAILS(DataError, "only one has a label", batch("a\t1\nb\t"));
  CHECK_FAILS(DataError, "use it only to predict", batch("a\t-1"));
  CHECK(field_names(batch("a\t-1", true)) == Rows{"input_ids", "attention_mask", "token_type_ids"});
}

TEST_CASE("parallel_text shifts its targets, from two columns, two files or a token file") {
  const TextFolder folder;
  const TextFiles tsv = folder.file("a.tsv", "ab\tx\nc\tyzw\n");
  write_token_file(
      folder / "a.tokens",
      {.inputs = tsv.datadir, .tokenizer_name = "bytes", .columns = {"source", "target"}});
  ParallelTextHparams two_files{.files = tsv,
                                .source_file = folder.write("a.de", "ab\nc\n"),
                                .target_file = folder.write("a.en", "x\r\nyzw")};
  two_files.files.datadir.clear();
  for (const ParallelTextHparams& hparams :
       std::vector<ParallelTextHparams>{{.files = tsv},
                                        {.files = folder.at(folder / "a.tokens")},
                                        {folder.file("b.tsv", "en\tde\nx\tab\nyzw\tc"), "de", "en"},
                                        two_files}) {
    const Batch batch = all_of(*ParallelText::make(hparams));
    CHECK(rows_of(batch["src.ids"]) == Rows{"ab$", "c$_"});
    CHECK(digits_of(batch["src.paddings"]) == Rows{"000", "001"});
    CHECK(rows_of(batch["tgt.ids"]) == Rows{"^x__", "^yzw"});
    CHECK(rows_of(batch["tgt.labels"]) == Rows{"x$__", "yzw$"});
    CHECK(digits_of(batch["tgt.paddings"]) == Rows{"0011", "0000"});
    CHECK(digits_of(batch["tgt.weights"]) == Rows{"1100", "1111"});
  }
  CHECK_FAILS(DataError, "holds pairs of texts",
              Lm::make({.files = folder.at(folder / "a.tokens")}));

  CHECK_FAILS(DataError, "no column 'source'",
              ParallelText::make({.files = folder.file("c.tsv", "id\ttarget\n1\tx")}));

  two_files.max_seq_length = 3;
  CHECK_FAILS(DataError, "the target of pair 2 has 4 tokens", ParallelText::make(two_files));
  two_files.truncate = true;
  CHECK(rows_of(all_of(*ParallelText::make(two_files))["tgt.labels"]) == Rows{"x$_", "yz$"});
  two_files.target_file = folder.write("short.en", "x\n");
  CHECK_FAILS(DataError, "a.de has 2 lines, but", ParallelText::make(two_files));
  two_files.target_file.reset();
  CHECK(rows_of(all_of(*ParallelText::make(two_files))["tgt.ids"]) == Rows{"^", "^"});
}

TEST_CASE("a pair of ids has one end id on each side, and may fill its rows") {
  const TextFolder folder;
  ParallelTextHparams hparams{
      .files = folder.file("a.jsonl", R"({"source": [101, 102, 2], "target": [103, 104]})"),
      .max_seq_length = 3};
  const Batch batch = all_of(*ParallelText::make(hparams));
  CHECK(rows_of(batch["src.ids"]) == Rows{"ab$"});
  CHECK(rows_of(batch["tgt.labels"]) == Rows{"cd$"});
  hparams.max_seq_length = 2;
  CHECK_FAILS(DataError, "the source of pair 1 has 3 tokens", ParallelText::make(hparams));
}

TEST_CASE("a holdout of pairs is that of the other datasets") {
  const TextFolder folder;
  const Rows all{"a$", "b$", "c$", "d$", "e$", "f$", "g$"};
  const TextFiles files = folder.file("a.tsv", "a\t1\nb\t1\nc\t1\nd\t1\ne\t1\nf\t1\ng\t1\n");
  for (int64_t count = 1; count < 7; ++count) {
    for (const Holdout holdout : {Holdout{count, false}, Holdout{count, true}}) {
      const auto data = ParallelText::make({.files = files, .holdout = holdout});
      CHECK(rows_of(all_of(*data)["src.ids"]) == holdout.select(all));
    }
  }
}

TEST_CASE("synthetic text repeats a pool of the model's ids, and opens no tokenizer or file") {
  const TextFiles absent{.datadir = {"absent"}, .tokenizer_name = "./absent"};
  const SyntheticHparams pool{.use_synthetic = true, .synthetic_num_unique_samples = 3};
  const std::vector<std::pair<Choice<Dataset>, int64_t>> twins{
      {Lm::with({.files = absent,
                 .max_seq_length = 64,
                 .num_tokens = 64'000'000'000,
                 .synthetic = pool}),
       1'000'000'000},
      {Lm::with({.files = absent, .use_masked_lm = true, .synthetic = pool}), 100'000},
      {C4::with({.files = absent,
                 .num_samples = 50,
                 .max_seq_len = 64,
                 .group_method = GroupMethod::pack,
                 .synthetic = pool}),
       50},
      {Glue::with({.task = GlueTask::rte, .files = absent, .synthetic = pool}), 2490},
      {ParallelText::with({.files = absent, .holdout = {20, true}, .synthetic = pool}), 20}};
  for (const auto& twin : twins) {
    CAPTURE(twin.first.name());
    const auto ids_of = [&](const DatasetContext& context, const std::vector<int64_t>& indices) {
      const auto data = twin.first.build(context);
      CHECK(data->size() == twin.second);
      data->use_vocabulary(5);
      return batch_of(*data, indices)[0];
    };
    const int64_t last = twin.second - 1;
    const at::Tensor ids = ids_of({}, {0, 1, 2, last});
    CHECK(ids.min().item<int64_t>() == 0);
    CHECK(ids.max().item<int64_t>() == 4);
    CHECK(!ids[0].equal(ids[1]));
    CHECK(ids[3].equal(ids[last % 3]));
    CHECK(ids_of({}, {3})[0].equal(ids[0]));
    CHECK(!ids_of({.seed = 1}, {0})[0].equal(ids[0]));
    CHECK(!ids_of({.split = "eval"}, {0})[0].equal(ids[0]));
  }
  CHECK_FAILS(
      OutOfMemoryError, "lower synthetic_num_unique_samples",
      Lm::make({.max_seq_length = detail::max_row_tokens,
                .synthetic = {.use_synthetic = true, .synthetic_num_unique_samples = 100'000}}));
}

}  // namespace
}  // namespace composer::test::text_batches_test
