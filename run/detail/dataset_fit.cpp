#include <composer/run/detail/dataset_fit.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <composer/algorithms/label_smoothing.h>
#include <composer/datasets/c4.h>
#include <composer/datasets/glue.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/parallel_text.h>
#include <composer/datasets/parquet_edges.h>
#include <composer/datasets/recsys_mixins.h>
#include <composer/models/bert.h>
#include <composer/models/dlrm.h>
#include <composer/models/gpt2.h>
#include <composer/models/masknet.h>
#include <composer/models/transformer_tasks.h>
#include <composer/models/twhin.h>
#include <composer/run/builtins.h>

namespace composer::detail {
namespace {

template <class Check>
void for_each_dataset(const RunHparams& run, const Check& check) {
  check("train_dataset", run.train_dataset);
  check("val_dataset", run.val_dataset);
  for (const EvaluatorEntry& entry : run.evaluators) check("evaluators", entry.eval_dataset);
}

enum class Samples : uint8_t { other, examples, edges };

Samples read_by(std::string_view model) {
  if (model == TwHIN::info.name) return Samples::edges;
  const bool ranks = model == DLRM::info.name || model == MaskNet::info.name;
  return ranks ? Samples::examples : Samples::other;
}

Samples given_by(const Choice<Dataset>& data) {
  if (data.name() == ParquetEdges::info.name) return Samples::edges;
  return data.find<RecsysFiles>() != nullptr ? Samples::examples : Samples::other;
}

/// A user's own model may read anything, and a user's own dataset give anything.
void check_recommender_data(Schema& s, const RunHparams& run) {
  static const Registry builtins = builtin_registry();
  const std::string_view model = run.model.name();
  if (!builtins.contains(Model::kind, model)) return;
  for_each_dataset(run, [&](const char* place, const Choice<Dataset>& data) {
    const Samples needed = read_by(model);
    const Samples given = given_by(data);
    if (needed == given || !builtins.contains(Dataset::kind, data.name())) return;
    std::string_view fix =
        given == Samples::edges ? "the model twhin" : "the model dlrm or masknet";
    if (needed == Samples::edges) fix = "the dataset parquet_edges";
    if (needed == Samples::examples) fix = "the dataset criteo, tfrecord or parquet_features";
    s.check(false, place,
            fmt::format("{} cannot read the samples of {}; use {}", model, data.name(), fix));
  });
}

void check_label_smoothing(Schema& s, const RunHparams& run) {
  const std::string_view model = run.model.name();
  const bool smooths =
      std::ranges::count(run.algorithms, LabelSmoothing::info.name, &Choice<Algorithm>::name) > 0;
  s.check(!smooths || read_by(model) == Samples::other, "algorithms",
          fmt::format("label_smoothing needs class labels, and {} has none; remove the algorithm",
                      model));
}

void check_text(Schema& s, const RunHparams& run) {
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
  for_each_dataset(run, check);
}

}  // namespace

void check_datasets_fit_model(Schema& s, const RunHparams& run) {
  if (!run.model) return;
  check_recommender_data(s, run);
  check_label_smoothing(s, run);
  check_text(s, run);
}

}  // namespace composer::detail
