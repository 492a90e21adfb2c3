// Files as people save them, files that are damaged, and the limits.
#include <string_view>

#include <composer/base/random.h>
#include <composer/hparams/dump.h>

#include <tests/hparams/loading.h>

#include <tests/support/test.h>

namespace composer::test::files_test {
namespace {

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xff);
    bytes += static_cast<char>(big_endian ? unit & 0xff : unit >> 8);
  }
  return bytes;
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

/// Keys `x-0` to `x-count`, each made from the one before, which `{1}` stands for.
std::string ladder(std::string_view first, std::string_view step, int count) {
  std::string text = fmt::format("x-0: {}\n", first);
  for (int i = 1; i <= count; ++i) {
    text += fmt::format("x-{}: {}\n", i, fmt::format(fmt::runtime(step), i, i - 1));
  }
  return text;
}

TEST_CASE("encodings and line ends make no difference") {
  const std::string clean = "seed: 1\nrun_name: é€😀\n";
  const std::u16string wide = u"seed: 1\r\nrun_name: é€😀\r\n";
  const TemporaryFolder folder;
  for (const std::string& bytes :
       {clean, "\xef\xbb\xbf" + clean, std::string("seed: 1\r\nrun_name: é€😀"),
        std::string("seed: 1\rrun_name: é€😀\r"), utf16(u"\ufeff" + wide, false),
        utf16(u"\ufeff" + wide, true), utf16(wide, false), utf16(wide, true),
        std::string("seed:\u00a01\nrun_name:\u00a0é€😀"), "# Latin-1: caf\xe9\n" + clean,
        "%YAML 1.2\n---\n" + clean + "...\n", clean + "---\n",
        std::string("seed:\t1\t# tabs\n\nrun_name: é€😀  \n"),
        std::string("{\n\t\"seed\": 1,\n\t\"run_name\": \"é€😀\"\n}")}) {
    const Run hparams = run_file(folder.write("run.yaml", bytes));
    CHECK(hparams.seed == 1);
    CHECK(hparams.run_name == "é€😀");
  }
  CHECK(run("tags:\n\u00a0\u00a0-\u00a0a\n  - 'b:\u00a0c'").tags == Words{"a", "b:\u00a0c"});
  CHECK_FAILS(ConfigError, "<text>:3: sed", run("\r\n\r\nsed: 1\r\n"));
}

TEST_CASE("an empty file sets nothing") {
  for (const std::string text : {"\n", "# nothing\n", "---\n", "\xef\xbb\xbf", "{}"}) {
    CHECK(dump(run(text)) == dump(Run{}));
  }
}

TEST_CASE("what is not a map in YAML gets the line and a fix") {
  CHECK_FAILS(ConfigError, "<text>:3: a second YAML document", run("seed: 1\n---\nseed: 2"));
  CHECK_FAILS(ConfigError, "not tabs", run("dataloader:\n\ttimeout: 1"));
  CHECK_FAILS(ConfigError, "<text>:2: '  batch_size: 2' is not", run("seed: 1\n  batch_size: 2"));
  CHECK_FAILS(ConfigError, "<text>:2: a quote", run("seed: 1\nrun_name: \"a\nbatch_size: 2\n"));
  CHECK_FAILS(ConfigError, "quote text that has a {", run("filename: {run}/x"));
  CHECK_FAILS(ConfigError, "single quotes", run(R"(filename: "C:\data")"));
  CHECK_FAILS(ConfigError, "space after the colon", run("seed:1"));
  CHECK_FAILS(ConfigError, "not a list", run("- seed: 1"));
  CHECK_FAILS(ConfigError, "not valid YAML", run("{seed: 1},"));
  CHECK_FAILS(ConfigError, "cannot be a key", run("[a]: 1"));
  CHECK_FAILS(ConfigError, "seed: unknown tag '!include'", run("seed: !include a"));
  CHECK_FAILS(ConfigError, "run_name: the value is not UTF-8", run("run_name: caf\xe9"));
  CHECK_FAILS(ConfigError, "<text>:2: the byte 0x04 is not text", run("seed: 1\n\x04"));
  CHECK_FAILS(ConfigError, "not text", run(utf16(u"seed: 1", false) + "x"));
}

TEST_CASE("size and depth are limited") {
  const TemporaryFolder folder;
  const std::string megabyte = "#" + std::string(999'999, 'a');
  CHECK_NOTHROW(run_file(folder.write("run.yaml", megabyte)));
  CHECK_FAILS(ConfigError, "limit of 1MB", run_file(folder.write("run.yaml", megabyte + "a")));
  CHECK_FAILS(ConfigError, "limit of 1MB", run(megabyte + "a"));
  CHECK_NOTHROW(run("x-a: " + repeated("[", 64) + repeated("]", 64)));
  CHECK_FAILS(ConfigError, "more than 64 deep",
              run("x-a: " + repeated("[", 65) + repeated("]", 65)));
  CHECK_FAILS(ConfigError, "more than 64 deep", run("x-a: " + repeated("[", 100'000)));
  CHECK_FAILS(ConfigError, "more than 64 deep", run(ladder("&a0 1", "&a{0} [*a{1}]", 70)));
  CHECK_FAILS(ConfigError, "more than 64 deep", run("", {"--extra" + repeated(".a", 9999), "1"}));
}

TEST_CASE("explosions are refused") {
  CHECK_FAILS(ConfigError, "more than 100000 values",
              run(ladder("&a0 1", "&a{0} [*a{1}, *a{1}]", 50)));
  CHECK_FAILS(ConfigError, "more than 100000 values",
              run(ladder("1", "['${{x-{1}}}', '${{x-{1}}}']", 30) + "tags: ${x-30}"));
  CHECK_FAILS(ConfigError, "grows past 16MB",
              run(ladder("a", "${{x-{1}}}${{x-{1}}}", 50) + "filename: ${x-50}"));
  CHECK_FAILS(ConfigError, "more than 64 references",
              run(ladder("1", "${{x-{1}}}", 2000) + "seed: ${x-2000}"));

  const TemporaryFolder folder;
  folder.write("0", "");
  for (int i = 1; i <= 40; ++i) {
    folder.write(std::to_string(i), fmt::format("inherits: [{0}, {0}]", i - 1));
  }
  CHECK_FAILS(ConfigError, "more than 100 files", run_file(folder / "40"));
}

constexpr std::string_view sample = R"(x-loader: &loader {num_workers: 2, timeout: 1e-3}
x-name: "a b"
run_name: ${x-name}-${seed}
seed: 1_000
precision: AMP
tags: [a, 'none', "$${x}"]
extra: {a: [1, 2.5, {b: null}], c: text}
dataloader: {<<: *loader, timeout: 2}
eval_loader: ${dataloader}
train_dataset:
  mnist:
    datadir: /data  # a comment
    use_synthetic: True
optimizers: {adam: {betas: [0.5, 0.6]}}
algorithms:
  - mixup+a: {alpha: 1}
  - chain:
      steps: [mixup, mixup, blurpool]
evaluators:
  - label: one
    eval_dataset: ${train_dataset}
)";

template <class Items>
const auto& pick(const Items& items, RandomStream& random) {
  return items[random.below(std::ssize(items))];
}

void mutate(std::string& text, RandomStream& random) {
  static const Words pieces{"[",  "]",   "{",    "}",  ",",   ": ", "- ",      "\n",      " ",
                            "\t", "'",   "\"",   "#",  "&a ", "? ", "*loader", "<<: ",    "${",
                            "+",  "1e9", "none", "~",  "\\",  "|",  "---\n",   "${seed}", "\xff",
                            ".",  "-",   "!",    "''", "$",   "é",  "${extra}"};
  const auto at = static_cast<size_t>(random.below(std::ssize(text)));
  const auto length = static_cast<size_t>(random.below(8));
  const auto from = static_cast<size_t>(random.below(std::ssize(text)));
  const Words replacements{"", pick(pieces, random), pick(pieces, random), text.substr(from, 20)};
  text.replace(at, random.below(2) * length, pick(replacements, random));
}

Words random_flag(RandomStream& random) {
  static const Words keys{"seed",       "tags",     "tags.0",     "extra",        "extra.a",
                          "extra.a.2",  "extra.z",  "algorithms", "steps",        "mixup+1.alpha",
                          "optimizers", "betas",    "x-name",     "eval_loader",  "evaluators",
                          "label",      "run_name", "filename",   "train_dataset"};
  static const Words values{"1",       "none",     "",       "mixup", "[]",
                            "{}",      "[1, [2]]", "null",   "mnist", "[",
                            "${tags}", "${extra}", "{a: 1}", "$${",   "true",
                            "a\nb",    "\"",       "[null]", "['']",  "{inherits: x}"};
  return {"--" + pick(keys, random), pick(values, random)};
}

TEST_CASE("a damaged file is either refused, or loads and survives a dump") {
  int loads = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    RandomStream random(RandomKey(17).with(trial));
    std::string text(sample);
    for (int64_t edits = random.below(4); edits > 0; --edits) mutate(text, random);
    const Words flags = random.below(2) == 0 ? Words() : random_flag(random);
    INFO("trial ", trial, ":\n", text);
    std::string dumped;
    try {
      dumped = dump(run(text, flags));
    } catch (const ConfigError&) {
      continue;
    }
    ++loads;
    REQUIRE(dump(run(dumped)) == dumped);
  }
  CHECK(loads > 500);
}

}  // namespace
}  // namespace composer::test::files_test
