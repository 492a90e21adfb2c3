// YAML files for GPT-2 and BERT: ours, and Composer's where a copy lies beside the repository.
#include <cmath>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <composer/base/error.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/benchmark.h>
#include <composer/run/builtins.h>

#include <tests/support/composer_yamls.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::text_yamls_test {
namespace {

namespace fs = std::filesystem;

/// The losses of two small steps on synthetic text, which must need no download.
std::vector<double> two_losses(const fs::path& file, std::vector<std::string> flags) {
  const TemporaryFolder folder;
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  const ScopedVariable our_cache("XDG_CACHE_HOME", folder.path());
  const ScopedVariable their_cache("HF_HUB_CACHE", folder.path());
  flags.insert(flags.end(), {"--max_duration=2ba", "--train_batch_size=2", "--grad_accum=1",
                             "--eval_batch_size=2", "--eval_subset_num_batches=1", "--device=cpu",
                             "--progress_bar=false", "--log_to_console=false",
                             "--output_dir=" + folder.path().string()});
  TrainerOptions options =
      assemble(load<RunHparams>(builtin_registry(), {.file = file, .arguments = flags}).hparams);
  const auto log = std::make_shared<Recorder>();
  options.loggers.push_back(log);
  Trainer(std::move(options)).fit();
  std::vector<double> losses = log->values("loss/train/total");
  REQUIRE(losses.size() == 2);
  CHECK(std::isfinite(losses[1]));
  return losses;
}

void validate(const char* model, const char* flag) {
  const fs::path file = fmt::format("yamls/models/{}.yaml", model);
  load<RunHparams>(builtin_registry(), {.file = file, .arguments = {flag}});
}

}  // namespace

TEST_CASE("the small examples take steps, from the loss of a uniform guess") {
  const auto first_loss = [](const char* model) {
    const fs::path file = fmt::format("yamls/models/{}.yaml", model);
    return doctest::Approx(two_losses(file, {})[0]).epsilon(0.1);
  };
  CHECK(first_loss("gpt2") == std::log(1024));
  CHECK(first_loss("bert") == std::log(1024));
  CHECK(first_loss("bert_classification") == std::log(2));
}

TEST_CASE("text must be masked for bert, and not for a model of the next token") {
  CHECK_FAILS(ConfigError, "use_masked_lm to true", validate("bert", "--use_masked_lm=false"));
  CHECK_FAILS(ConfigError, "use_masked_lm to false", validate("gpt2", "--use_masked_lm=true"));
  CHECK_FAILS(
      ConfigError, "val_dataset: bert predicts masked tokens",
      validate("bert",
               "--val_dataset={c4: {num_samples: 8, max_seq_len: 8, group_method: concat}}"));
}

TEST_CASE("only sequence_model takes pairs, and no model of the next token takes glue") {
  const char* pairs = "--val_dataset={parallel_text: {use_synthetic: true}}";
  for (const char* model : {"gpt2", "language_model", "bert", "bert_classification"}) {
    CHECK_FAILS(ConfigError, "cannot read the sources", validate(model, pairs));
  }
  CHECK_NOTHROW(validate("sequence_model", pairs));
  CHECK_FAILS(ConfigError, "glue labels whole texts",
              validate("gpt2", "--val_dataset={glue: {task: rte, use_synthetic: true}}"));
}

TEST_CASE("a benchmark takes the sizes of a pretrained model, and needs none of its weights") {
  const TemporaryFolder named;
  named.write("config.json", R"({"n_embd": 8, "n_head": 2, "n_layer": 1, "vocab_size": 16})");
  const std::string yaml = fmt::format(
      "model: {{gpt2: {{pretrained_model_name: {0}, use_pretrained: true}}}}\n"
      "train_dataset: {{lm: {{use_synthetic: true, max_seq_length: 4}}}}\n"
      "max_duration: 1ba\ntrain_batch_size: 2\ndevice: cpu\noutput_dir: {0}",
      named.path().string());
  const RunHparams run = load<RunHparams>(builtin_registry(), {.text = yaml}).hparams;
  CHECK(benchmark(run, {.warmup = 0, .steps = 1, .repeats = 1}).input_shape ==
        std::vector<int64_t>{2, 4});
  CHECK_FAILS(DataError, "has no model.safetensors", assemble(run));
}

TEST_CASE("Composer's gpt2_52m takes steps, from the loss of a uniform guess" *
          needs_composer_yamls()) {
  const auto losses =
      two_losses(composer_yamls / "gpt2_52m.yaml",
                 {"--train_dataset.lm.use_synthetic", "--train_dataset.lm.max_seq_length=16",
                  "--val_dataset.lm.use_synthetic", "--val_dataset.lm.max_seq_length=16"});
  CHECK(losses[0] == doctest::Approx(std::log(50257)).epsilon(0.05));
}

TEST_CASE("Composer's RTE file takes steps, from the loss of a uniform guess" *
          needs_composer_yamls()) {
  const auto losses =
      two_losses(composer_yamls / "glue/rte.yaml",
                 {"--train_dataset.glue.use_synthetic", "--train_dataset.glue.max_seq_length=12",
                  "--evaluators.glue_rte.eval_dataset.glue.use_synthetic",
                  "--evaluators.glue_rte.eval_dataset.glue.max_seq_length=12",
                  "--pretrained_model_name=tests/models/transformers/bert", "--load_path=none"});
  CHECK(losses[0] == doctest::Approx(std::log(2)).epsilon(0.1));
}

}  // namespace composer::test::text_yamls_test
