// Whole YAML files train: ours, and Composer's where a copy lies beside the repository.
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include <composer/datasets/synthetic_mixin.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/builtins.h>
#include <composer/trainer/trainer.h>

#include <tests/support/composer_yamls.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test::yaml_files_test {
namespace {

namespace fs = std::filesystem;

/// Trains one small batch of the file's model on synthetic data.
void check_trains(RunHparams run) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  for (auto* dataset : {&run.train_dataset, &run.val_dataset}) {
    if (auto* mixin = dataset->find<SyntheticHparams>()) mixin->use_synthetic = true;
  }
  run.trainer.max_duration = 1_ba;
  run.trainer.eval_subset_num_batches = 1;
  run.trainer.train_batch_size = run.trainer.eval_batch_size = 4;
  run.loggers.clear();
  run.console = {.progress_bar = false, .log_to_console = false};
  Trainer trainer(assemble(run));
  trainer.fit();
  CHECK(std::isfinite(trainer.state().loss.read()));
  CHECK(trainer.state().loss.read() > 0);
}

}  // namespace

TEST_CASE("Composer's own files train" * needs_composer_yamls()) {
  for (const char* name :
       {"classify_mnist_cpu", "resnet9_cifar10", "resnet56_cifar10_synthetic", "resnet18"}) {
    const Sources sources{.file = composer_yamls / fmt::format("{}.yaml", name)};
    check_trains(load<RunHparams>(builtin_registry(), sources).hparams);
  }
}

TEST_CASE("Composer's recipes and vision files train when scaled down" * needs_composer_yamls()) {
  const std::vector<std::string> small_images{"--train_dataset.imagenet.crop_size=32",
                                              "--val_dataset.imagenet.crop_size=32",
                                              "--val_dataset.imagenet.resize_size=32"};
  const std::vector<std::string> small_scenes{"--train_dataset.ade20k.final_size=32",
                                              "--val_dataset.ade20k.final_size=32",
                                              "--backbone_weights=none"};
  for (const std::string name : {"../recipes/resnet50_mild", "../recipes/resnet50_medium",
                                 "../recipes/resnet50_spicy", "vit_small_patch16", "efficientnetb0",
                                 "deeplabv3_ade20k_optimized", "deeplabv3_ade20k_unoptimized"}) {
    CAPTURE(name);
    Sources sources{.file = composer_yamls / (name + ".yaml")};
    sources.arguments = name.starts_with("deeplab") ? small_scenes : small_images;
    if (name.starts_with("vit")) sources.arguments.emplace_back("--image_size=32");
    sources.arguments.insert(
        sources.arguments.end(),
        {"--device=cpu", "--precision=fp32", "--grad_accum=1", "--scale_schedule_ratio=1"});
    check_trains(load<RunHparams>(builtin_registry(), sources).hparams);
  }
}

TEST_CASE("every YAML file of the project validates, and every model has one that trains") {
  const Registry registry = builtin_registry();
  size_t files = 0;
  for (const fs::path& file : fs::recursive_directory_iterator("yamls")) {
    if (file.extension() != ".yaml") continue;
    CAPTURE(file.string());
    CHECK(load<RunHparams>(registry, {.file = file}).notices.empty());
    ++files;
  }
  REQUIRE(!registry.plugins("model").empty());
  CHECK(files >= registry.plugins("model").size());
  for (const PluginInfo& model : registry.plugins("model")) {
    CAPTURE(model.name);
    const Sources sources{.file = fmt::format("yamls/models/{}.yaml", model.name)};
    check_trains(load<RunHparams>(registry, sources).hparams);
  }
}

}  // namespace composer::test::yaml_files_test
