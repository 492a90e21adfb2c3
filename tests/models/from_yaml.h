#pragma once

#include <memory>
#include <string>

#include <composer/core/model.h>
#include <composer/hparams/load.h>
#include <composer/models/registry.h>

namespace composer::test {

struct ModelFile {
  Choice<Model> model;

  void describe(Schema& s) { s.field("model", model, "The model").required(); }
};

/// Builds the model that a file would give as `model: YAML`.
inline std::shared_ptr<Model> model_from_yaml(const std::string& yaml, const DataShape& data) {
  Registry registry;
  register_models(registry);
  return load<ModelFile>(registry, {.text = "model: " + yaml}).hparams.model.build(data);
}

}  // namespace composer::test
