// How each type of field is written.
#include <limits>

#include <composer/hparams/dump.h>

#include <tests/hparams/loading.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::values_test {
namespace {

TEST_CASE("integers are decimal and exact") {
  CHECK(run("seed: 010").seed == 10);
  CHECK(run("seed: 0").seed == 0);
  CHECK(run("seed: 1_000").seed == 1000);
  CHECK(run("seed: 1e3").seed == 1000);
  CHECK(run("seed: -2.50E+1").seed == -25);
  CHECK(run("seed: 1200e-2").seed == 12);
  CHECK(run("seed: '17'").seed == 17);
  CHECK(run("seed: 9007199254740993").seed == (1LL << 53) + 1);
  CHECK(run("seed: 9.007199254740993e15").seed == (1LL << 53) + 1);
  CHECK(run("seed: 9223372036854775807").seed == std::numeric_limits<int64_t>::max());
  CHECK(run("seed: -9223372036854775808").seed == std::numeric_limits<int64_t>::min());
}

TEST_CASE("nothing is truncated into an integer") {
  CHECK_FAILS(ConfigError, "<text>:1: seed: '1.5' is not a whole number", run("seed: 1.5"));
  CHECK_FAILS(ConfigError, "not a whole number", run("seed: 1e-3"));
  CHECK_FAILS(ConfigError, "not a whole number", run("seed: 9007199254740993.5"));
  CHECK_FAILS(ConfigError, "not a whole number", run("seed: 0x10"));
  CHECK_FAILS(ConfigError, "without commas", run("seed: 1,000"));
  CHECK_FAILS(ConfigError, "too large", run("seed: 9223372036854775808"));
  CHECK_FAILS(ConfigError, "to 2147483647", run("batch_size: 2147483648"));
}

TEST_CASE("1e-3 is a thousandth in a file, a flag and a reloaded dump") {
  CHECK(sgd_lr(run("optimizers: {sgd: {lr: 1e-3}}")) == 0.001);
  CHECK(sgd_lr(run("", {"--lr", "1e-3"})) == 0.001);
  CHECK(sgd_lr(run(dump(run("", {"--lr", "1e-3"})))) == 0.001);
  CHECK_FAILS(ConfigError, "'.nan' is not a finite number", run("dataloader: {timeout: .nan}"));
  CHECK_FAILS(ConfigError, "'inf' is not a finite number", run("dataloader: {timeout: inf}"));
}

TEST_CASE("booleans take Composer's spellings") {
  for (const std::string word : {"true", "True", "T", "yes", "Y", "on", "1"}) {
    CHECK(run("deterministic: " + word).deterministic);
  }
  for (const std::string word : {"false", "FALSE", "f", "No", "n", "off", "0"}) {
    CHECK_FALSE(run("deterministic: true", {"--deterministic", word}).deterministic);
  }
  CHECK_FAILS(ConfigError, "'2' is not a boolean", run("deterministic: 2"));
}

TEST_CASE("enums ignore case and have aliases") {
  CHECK(run("precision: AMP").precision == Precision::amp_fp16);
  CHECK_FAILS(ConfigError, "'fp64' is not a valid value; use fp32, amp_fp16 or amp_bf16",
              run("precision: fp64"));
}

TEST_CASE("a time needs a unit unless the field has one") {
  CHECK(run("max_duration: 2").max_duration == 2_ep);
  CHECK(run("", {"--max_duration", "2"}).max_duration == 2_ep);
  CHECK(run("warmup: 0.5dur").warmup == 0.5_dur);
  CHECK_FAILS(ConfigError, "warmup: '2' is not a time", run("warmup: 2"));
  CHECK_FAILS(ConfigError, "not a whole number of ep", run("max_duration: 1.5ep"));
}

TEST_CASE("sizes, counts and paths") {
  CHECK(run("memory_limit: 180MB").memory_limit == ByteSize{180'000'000});
  CHECK(run("grad_accum: Auto").grad_accum.automatic);
  CHECK(run("grad_accum: 4").grad_accum == CountOrAuto{.count = 4});
  CHECK_FAILS(ConfigError, "or auto", run("grad_accum: many"));
  const ScopedVariable home("HOME", "/home/someone");
  CHECK(digits(run("train_dataset: {mnist: {datadir: ~/data}}").train_dataset).datadir ==
        "/home/someone/data");
}

TEST_CASE("null has several spellings, and only some fields take it") {
  for (const std::string null : {"", "null", "~", "''", "None", "[none]", "[null]"}) {
    CHECK_FALSE(run("seed: " + null).seed);
    CHECK_FALSE(run("run_name: " + null).run_name);
    CHECK_FALSE(run("optimizers: " + null).optimizers);
    CHECK(run("tags: " + null).tags.empty());
  }
  CHECK(run("run_name: 'none'").run_name == "none");
  CHECK(run("filename: none").filename == "none");
  CHECK(run("dataloader:").dataloader.num_workers == 8);
  CHECK_FAILS(ConfigError, "batch_size: expected one value (integer), not null",
              run("batch_size:"));
}

TEST_CASE("a scalar is a list of one, and an array has its exact length") {
  CHECK(run("tags: abc").tags == Words{"abc"});
  CHECK(run("milestones: 5").milestones == std::vector<int64_t>{5});
  CHECK(run("optimizers: {adam: {betas: [0.5, 0.6]}}").optimizers.find<AdamHparams>()->betas ==
        std::array{0.5, 0.6});
  CHECK_FAILS(ConfigError, "give exactly 2", run("optimizers: {adam: {betas: 0.5}}"));
  CHECK_FAILS(ConfigError, "<text>:3: milestones.1: 'x'", run("milestones:\n- 1\n- x"));
  CHECK_FAILS(ConfigError, "quote text that starts with {", run("filename: {epoch}"));
}

TEST_CASE("a free map keeps order and types, and may be JSON text") {
  CHECK(run("extra: {b: 010, a: [1.0, '2', True, null, x], c: {}}").extra->json ==
        R"({"b":10,"a":[1.0,"2",true,null,"x"],"c":{}})");
  CHECK(run(R"(extra: '{"a":{"b":1e-3}}')").extra->json == R"({"a":{"b":0.001}})");
  CHECK(run("extra: {a: 1, b: 2}", {"--extra.a", "3", "--extra.c.d", "x"}).extra->json ==
        R"({"a":3,"b":2,"c":{"d":"x"}})");
  CHECK(run("", {"--extra.a", "[1, 2]"}).extra->json == R"({"a":[1,2]})");
  CHECK_FAILS(ConfigError, "expected a map, not '3'", run("extra: 3"));
}

TEST_CASE("a plugin is a name, with or without keys") {
  for (const std::string form : {"adam", "{adam: }", "{adam: {}}", "[adam]", "[adam: {}]"}) {
    CHECK(run("optimizers: " + form).optimizers.name() == "adam");
  }
  CHECK(sgd_lr(run("")) == 0.1);
  CHECK_FAILS(ConfigError, "takes one optimizer", run("optimizers: {adam: {}, sgd: {lr: 1}}"));
  CHECK_FAILS(ConfigError, "did you mean 'adam'?", run("optimizers: Adam"));
  CHECK_FAILS(ConfigError, "not supported: layer norms", run("algorithms: [fused_layernorm]"));
}

TEST_CASE("plugins of a list keep their order, in any form") {
  for (const std::string form :
       {"[mixup, blurpool]", "{mixup: {}, blurpool: }", "[mixup+a: {alpha: 1}, blurpool]"}) {
    CHECK(algorithm_names(run("algorithms: " + form)) == Words{"mixup", "blurpool"});
  }
  CHECK(algorithm_names(run("algorithms: blurpool")) == Words{"blurpool"});
  CHECK_FAILS(ConfigError, "indent its keys", run("algorithms:\n- mixup:\n  alpha: 1"));
}

TEST_CASE("repeats are numbered around the suffixes that are taken") {
  const Run hparams = run("algorithms: [mixup, mixup+1, mixup]",
                          {"--algorithms.mixup+1.alpha", "1", "--mixup+2.alpha", "2"});
  CHECK(alpha(hparams.algorithms.at(0)) == 0.2);
  CHECK(alpha(hparams.algorithms.at(1)) == 1);
  CHECK(alpha(hparams.algorithms.at(2)) == 2);
}

TEST_CASE("labelled entries may be a list, a map or a list of one-key maps") {
  const std::string entry = "{label: a, eval_dataset: mnist}";
  for (const std::string& form :
       {"[" + entry + "]", "{x: " + entry + "}", "[x: " + entry + "]", entry}) {
    const Run hparams = run("evaluators: " + form, {"--evaluators.a.eval_interval", "3"});
    REQUIRE(hparams.evaluators.size() == 1);
    CHECK(hparams.evaluators[0].label == "a");
    CHECK(hparams.evaluators[0].eval_interval == 3_ep);
  }
  CHECK_FAILS(ConfigError, "<text>:3: evaluators.a+1.label: 'a' is used twice",
              run("evaluators:\n- " + entry + "\n- " + entry));
}

}  // namespace
}  // namespace composer::test::values_test
