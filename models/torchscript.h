#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include <composer/base/export.h>
#include <composer/core/model.h>
#include <composer/hparams/plugin.h>
#include <composer/metrics/losses.h>

namespace composer {

struct TorchScriptHparams {
  std::filesystem::path path;
  std::optional<Loss> loss;

  void describe(Schema& s) {
    s.field("path", path, "A file from torch.jit.script(model).save(). It is code, and is run")
        .required();
    s.field("loss", loss, "By default cross_entropy, or mse for a regression dataset");
  }
};

/// A PyTorch module from one tensor to one tensor. Its tensors keep their Python names.
struct COMPOSER_API TorchScript : Factory<TorchScript, Model, TorchScriptHparams> {
  static constexpr PluginInfo info{"torchscript", "Your own PyTorch module, scripted"};
  static std::shared_ptr<Model> build(const TorchScriptHparams& hparams, const DataShape& data);
};

}  // namespace composer
