#include <composer/run/detail/tables.h>

#include <memory>

#include <composer/datasets/table.h>

namespace composer::detail {
namespace {

void link_tables(RunHparams& run, bool needs_targets) {
  const auto* training = run.train_dataset.find<TableHparams>();
  if (training == nullptr) return;
  const auto link = [&](Choice<Dataset>& dataset) {
    auto* table = dataset.find<TableHparams>();
    if (table == nullptr) return;
    table->training = std::make_shared<const TableHparams>(*training);
    if (needs_targets && table->target.empty()) table->target = training->target;
  };
  link(run.val_dataset);
  for (EvaluatorEntry& evaluator : run.evaluators) link(evaluator.eval_dataset);
}

}  // namespace

void follow_training_table(RunHparams& run) { link_tables(run, /*needs_targets=*/true); }

void drop_training_data(RunHparams& run) {
  link_tables(run, /*needs_targets=*/false);
  run.train_dataset = {};
}

}  // namespace composer::detail
