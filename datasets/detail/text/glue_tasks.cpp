#include <composer/datasets/detail/text/glue_tasks.h>

#include <utility>

#include <composer/base/error.h>

namespace composer::detail {
namespace {

using Names = std::vector<std::string>;

Reading labelled(std::vector<ColumnNames> texts, const char* other_label, Names classes,
                 Names headerless = {}) {
  return {.texts = std::move(texts),
          .label = {"label", other_label},
          .classes = std::move(classes),
          .headerless = std::move(headerless),
          .fix = "check task, or rename the column"};
}

}  // namespace

GlueSource source_of(GlueTask task) {
  const std::vector<ColumnNames> sentence{{"sentence"}};
  const std::vector<ColumnNames> sentences{{"sentence1", "#1 String"}, {"sentence2", "#2 String"}};
  const Names entailment{"entailment", "not_entailment"};
  switch (task) {
    case GlueTask::cola:
      return {"CoLA",
              labelled(sentence, "labels", {"unacceptable", "acceptable"},
                       {"source", "label", "mark", "sentence"}),
              8551, 1043, 1063};
    case GlueTask::mnli:
      return {"MNLI",
              labelled({{"premise", "sentence1"}, {"hypothesis", "sentence2"}}, "gold_label",
                       {"entailment", "neutral", "contradiction"}),
              392702, 9815, 9796};
    case GlueTask::mrpc:
      return {"MRPC", labelled(sentences, "Quality", {"not_equivalent", "equivalent"}), 3668, 408,
              1725};
    case GlueTask::qnli:
      return {"QNLI", labelled({{"question"}, {"sentence"}}, "labels", entailment), 104743, 5463,
              5463};
    case GlueTask::qqp:
      return {
          "QQP",
          labelled({{"question1"}, {"question2"}}, "is_duplicate", {"not_duplicate", "duplicate"}),
          363846, 40430, 390965};
    case GlueTask::rte:
      return {"RTE", labelled(sentences, "labels", entailment), 2490, 277, 3000};
    case GlueTask::sst2:
      return {"SST-2", labelled(sentence, "labels", {"negative", "positive"}), 67349, 872, 1821};
    case GlueTask::stsb:
      return {"STS-B", labelled(sentences, "score", {}), 5749, 1500, 1379};
    case GlueTask::wnli:
      return {"WNLI", labelled(sentences, "labels", {"not_entailment", "entailment"}), 635, 71,
              146};
  }
  throw ConfigError("glue has no task number {}", static_cast<int>(task));
}

}  // namespace composer::detail
