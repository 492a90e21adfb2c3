#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <composer/models/hugging_face.h>

namespace composer {

struct COMPOSER_API BertHparams {
  HuggingFaceOptions common;

  void describe(Schema& s);
};

/// Hugging Face's BertForMaskedLM, with its parameter names. Its `logits` are deferred.
struct COMPOSER_API Bert : Factory<Bert, Model, BertHparams> {
  static constexpr PluginInfo info{"bert", "BERT, a transformer that predicts masked tokens"};
  static std::shared_ptr<Model> build(const BertHparams& hparams, const DataShape& data);
};

struct COMPOSER_API BertClassificationHparams {
  HuggingFaceOptions common;
  std::optional<int64_t> num_labels;
  std::optional<int64_t> num_classes;

  void describe(Schema& s);
};

/// Hugging Face's BertForSequenceClassification, with its parameter names. It is a Classifier, or
/// with one label a Regressor, so `labels` is field 1 of its batches.
struct COMPOSER_API BertClassification
    : Factory<BertClassification, Model, BertClassificationHparams> {
  static constexpr PluginInfo info{"bert_classification",
                                   "BERT with a head that classifies or scores a text, or a pair"};
  static std::shared_ptr<Model> build(const BertClassificationHparams& hparams,
                                      const DataShape& data);
};

}  // namespace composer
