// Composer's own files, where a copy lies beside the repository.
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <composer/base/error.h>
#include <composer/hparams/load.h>
#include <composer/run/builtins.h>
#include <composer/run/run_hparams.h>

#include <tests/support/composer_yamls.h>

#include <tests/support/test.h>

namespace composer::test::composer_yamls_test {

namespace fs = std::filesystem;

TEST_CASE("Composer's files load unchanged, or name the plugin that we lack" *
          needs_composer_yamls()) {
  const std::map<std::string, std::vector<std::string>> lacking{
      {"models/bert-base.yaml", {"streaming_c4"}},
      {"models/deeplabv3_streaming_ade20k_optimized.yaml", {"streaming_ade20k"}},
      {"models/resnet50_streaming.yaml", {"streaming_imagenet1k"}},
      {"models/resnet56_streaming_cifar10.yaml", {"streaming_cifar10"}},
      {"models/timm_resnet50_imagenet.yaml", {"timm"}},
      {"models/timm_vit_small_patch16.yaml", {"timm"}},
      {"models/unet.yaml", {"unet", "brats"}}};
  const Registry registry = builtin_registry();
  const fs::path folder = composer_yamls.parent_path();
  int loaded = 0;
  int refused = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.extension() != ".yaml") continue;
    const std::string name = file.lexically_relative(folder);
    CAPTURE(name);
    const Sources sources{.file = file};
    if (!lacking.contains(name)) {
      CHECK_NOTHROW(load<RunHparams>(registry, sources));
      ++loaded;
      continue;
    }
    for (const std::string& plugin : lacking.at(name)) {
      const std::string text = "'" + plugin + "' is not supported";
      CHECK_FAILS(ConfigError, text.c_str(), load<RunHparams>(registry, sources));
    }
    ++refused;
  }
  CHECK(loaded == 43);
  CHECK(refused == 7);
}

}  // namespace composer::test::composer_yamls_test
