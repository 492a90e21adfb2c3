#pragma once

#include <memory>

#include <composer/models/hugging_face.h>
#include <composer/sequence/language_model.h>

namespace composer {

struct COMPOSER_API GPT2Hparams {
  HuggingFaceOptions common;
  DecoderHparams decoder;

  void describe(Schema& s);
};

/// Hugging Face's GPT2LMHeadModel, with its parameter names.
struct COMPOSER_API GPT2 : Factory<GPT2, Model, GPT2Hparams> {
  static constexpr PluginInfo info{"gpt2", "GPT-2, a transformer that predicts each next token"};
  static std::shared_ptr<LanguageModel> build(const GPT2Hparams& hparams, const DataShape& data);
};

}  // namespace composer
