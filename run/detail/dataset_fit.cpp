#include <composer/run/detail/dataset_fit.h>

#include <string>
#include <string_view>

#include <fmt/format.h>

#include <composer/datasets/c4.h>
#include <composer/datasets/glue.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/parallel_text.h>
#include <composer/models/bert.h>
#include <composer/models/gpt2.h>
#include <composer/models/transformer_tasks.h>

namespace composer::detail {

void check_datasets_fit_model(Schema& s, const RunHparams& run) {
  if (!run.model) return;
  const std::string model(run.model.name());
  const bool needs_masks = model == Bert::info.name;
  const bool is_causal = model == GPT2::info.name || model == TransformerLM::info.name;
  if (!needs_masks && !is_causal && model != BertClassification::info.name) return;

  const auto check = [&](const char* place, const Choice<Dataset>& data) {
    s.check(data.find<ParallelTextHparams>() == nullptr, place,
            fmt::format("{} cannot read the sources of parallel_text; use the model "
                        "sequence_model, or the dataset {}",
                        model, needs_masks || is_causal ? "lm" : "glue"));
    s.check(!is_causal || data.find<GlueHparams>() == nullptr, place,
            fmt::format("{} predicts each next token, and glue labels whole texts; use the model "
                        "bert_classification, or the dataset lm",
                        model));
    if (!needs_masks && !is_causal) return;
    const auto check_key = [&](std::string_view key, bool is_masked) {
      s.check(is_masked == needs_masks, place,
              fmt::format("{} predicts {}; set the dataset's {} to {}", model,
                          needs_masks ? "masked tokens, and this text has none"
                                      : "each next token, and this text is masked",
                          key, needs_masks));
    };
    if (const auto* lm = data.find<LmHparams>()) check_key("use_masked_lm", lm->use_masked_lm);
    if (const auto* c4 = data.find<C4Hparams>()) check_key("mlm", c4->mlm);
  };
  check("train_dataset", run.train_dataset);
  check("val_dataset", run.val_dataset);
  for (const EvaluatorEntry& entry : run.evaluators) check("evaluators", entry.eval_dataset);
}

}  // namespace composer::detail
