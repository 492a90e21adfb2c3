#include <string>

#include <fmt/format.h>

#include <tests/support/composer_process.h>

#include <tests/support/test.h>

namespace composer::test::completion_test {

using doctest::Contains;

namespace {

/// What bash offers at a Tab after `line`, with a space between the words.
std::string offered(const Workspace& workspace, const std::string& line) {
  constexpr const char* script = R"(
    source <("$0" completion bash)
    read -ra COMP_WORDS <<<"$0 $1"
    [[ $1 == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _composer "$0" "${COMP_WORDS[-1]}"
    printf %s "${COMPREPLY[*]}")";
  const Outcome outcome =
      ComposerProcess(workspace.path(), {"-c", script, built("bin/composer"), line}, "/bin/bash")
          .wait();
  CHECK(outcome.err == "");
  return outcome.out;
}

}  // namespace

TEST_CASE_FIXTURE(Workspace, "bash completes commands, options, keys and values") {
  CHECK(offered(*this, "t") == "train tune");
  CHECK(offered(*this, "bench --swe") == "--sweep");
  CHECK(offered(*this, "data tok") == "tokenize");
  CHECK(offered(*this, "list algorithms mix") == "mixup");
  CHECK(offered(*this, "-f run.yaml --optimizers.") == "--optimizers.sgd");
  CHECK(offered(*this, "-f run.yaml --optimizers.sgd.m") == "--optimizers.sgd.momentum");
  CHECK(offered(*this, "train --algorithms mixup --algorithms.mixup.a") ==
        "--algorithms.mixup.alpha");
  CHECK(offered(*this, "train -f run.yaml --algorithms mixup cut") == "cutmix cutout");
  CHECK(offered(*this, "train --sharding.s") == "--sharding.stage");
  CHECK(offered(*this, "eval --fast_paths ") == "true false");
  CHECK(offered(*this, "train -f yamls/q") == "yamls/quickstart.yaml");
  // The shell then offers its own files.
  CHECK(offered(*this, "train -f ru") == "");

  write("broken.yaml", "model: [");
  CHECK(offered(*this, "train -f broken.yaml --vali") == "--validate");
}

TEST_CASE_FIXTURE(Workspace, "the shipped YAML files are found from any folder, after one's own") {
  CHECK(run({"list", "yamls"}).out == Contains("\nyamls/quickstart.yaml\n"));
  CHECK(run({"-f", "yamls/quickstart.yaml", "--dump"}).out == Contains("fashion_mnist"));
  write("yamls/quickstart.yaml", read("run.yaml"));
  CHECK(run({"-f", "yamls/quickstart.yaml", "--dump"}).out.find("fashion_mnist") ==
        std::string::npos);
}

}  // namespace composer::test::completion_test
