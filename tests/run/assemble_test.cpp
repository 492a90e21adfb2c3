#include <string>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/hparams/dump.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>

#include <tests/support/training.h>

#include <tests/support/test.h>

namespace composer::test::assemble_test {
namespace {

const std::string base = R"(
model: mlp
train_dataset: {mnist: {use_synthetic: true}}
max_duration: 2ba
train_batch_size: 8
seed: 5
progress_bar: false
log_to_console: false
)";

RunHparams run_of(const std::string& extra, const std::vector<std::string>& flags = {}) {
  return load<RunHparams>(builtin_registry(), {.text = base + extra, .arguments = flags}).hparams;
}

}  // namespace

TEST_CASE("the initial weights depend on the seed, and not on the data that is built") {
  const at::Tensor expected = weights_of(*assemble(run_of("")).model);
  const RunHparams more_data = run_of("val_dataset: {mnist: {use_synthetic: true}}",
                                      {"--train_dataset.mnist.synthetic_num_unique_samples=7"});
  CHECK(weights_of(*assemble(more_data).model).equal(expected));
  CHECK(!weights_of(*assemble(run_of("", {"--seed", "0"})).model).equal(expected));
}

TEST_CASE("grad_clip_norm is short for the algorithm") {
  const std::string listed =
      "algorithms: {gradient_clipping: {clipping_type: norm, clipping_threshold: 0.01}}\n";
  const at::Tensor clipped = trained_weights(assemble(run_of("grad_clip_norm: 0.01")));
  CHECK(clipped.equal(trained_weights(assemble(run_of(listed)))));
  CHECK(!clipped.equal(trained_weights(assemble(run_of("")))));
  CHECK_FAILS(ConfigError, "keep one of them", run_of(listed + "grad_clip_norm: 1"));
}

TEST_CASE("a write into a view of the synthetic pool is an error, and one into a copy is not") {
  const auto train = [](const char* shuffle) {
    TrainerOptions options = assemble(run_of("", {"--shuffle", shuffle}));
    options.callbacks = {on(Event::batch_start, [](State& state) { state.batch[0].zero_(); })};
    Trainer(options).fit();
  };
  CHECK_FAILS(Error, "wrote into the batch", train("false"));
  CHECK_NOTHROW(train("true"));
}

TEST_CASE("rules that span keys are checked when the file loads") {
  CHECK_FAILS(ConfigError, "needs a scheduler", run_of("scale_schedule_ratio: 2"));
  CHECK_FAILS(ConfigError, "more than train_batch_size", run_of("grad_accum: 9"));
  CHECK_FAILS(ConfigError, "needs run_name", run_of("autoresume: true"));
  CHECK_FAILS(ConfigError, "set them on that logger", run_of("loggers: [progress_bar]"));
  CHECK_FAILS(ConfigError, "inside output_dir", run_of("run_name: ../up"));
  CHECK_FAILS(ConfigError, "10sp",
              run_of("schedulers: {cosine_decay_with_warmup: {t_warmup: 10sp}}"));
}

TEST_CASE("label smoothing is refused for a recommender when the file loads") {
  for (const char* model : {"dlrm", "masknet", "twhin"}) {
    const Sources sources{.file = fmt::format("yamls/models/{}.yaml", model),
                          .arguments = {"--algorithms=label_smoothing"}};
    CHECK_FAILS(ConfigError, "label_smoothing needs class labels",
                load<RunHparams>(builtin_registry(), sources));
  }
}

TEST_CASE("a validation set that does not fit is refused before training") {
  CHECK_FAILS(ConfigError, "'eval' have shape [3, 32, 32]",
              assemble(run_of("val_dataset: {cifar10: {use_synthetic: true}}")));
  CHECK_FAILS(ConfigError, "'eval' has 11 classes",
              assemble(run_of("val_dataset: {synthetic: {total_dataset_size: 8, "
                              "data_shape: [1, 28, 28], num_classes: 11}}")));
}

TEST_CASE("device: gpu validates anywhere, and fails only when it is opened without one") {
  const RunHparams run = run_of("device: gpu");
  CHECK(run.device.name() == "gpu");
  if (default_device().is_cpu()) CHECK_FAILS(ConfigError, "set device to cpu", assemble(run));
}

TEST_CASE("the reference page is current") {
  INFO("run: scripts/composer schema --markdown > docs/reference.md");
  const bool current = detail::read_file("docs/reference.md", 1 << 20) ==
                       reference_markdown<RunHparams>(builtin_registry());
  CHECK(current);
}

}  // namespace composer::test::assemble_test
