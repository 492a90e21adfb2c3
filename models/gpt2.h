#pragma once

#include <memory>

#include <composer/models/hugging_face.h>

namespace composer {

struct COMPOSER_API GPT2Hparams {
  HuggingFaceOptions common;

  void describe(Schema& s);
};

/// Hugging Face's GPT2LMHeadModel, with its parameter names. It is a LanguageModel.
struct COMPOSER_API GPT2 : Factory<GPT2, Model, GPT2Hparams> {
  static constexpr PluginInfo info{"gpt2", "GPT-2, a transformer that predicts each next token"};
  static std::shared_ptr<Model> build(const GPT2Hparams& hparams, const DataShape& data);
};

}  // namespace composer
