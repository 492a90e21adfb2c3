#include <composer/trainer/detail/data_check.h>

#include <composer/checkpoint/detail/conventions.h>
#include <composer/trainer/trainer.h>

namespace composer::detail {

DataCheck::DataCheck(const StartingPoint& start, bool trains)
    : trained_(trained_conventions(start, trains)),
      checkpoint_(start.checkpoint ? start.checkpoint->location : ""),
      trains_(trains) {}

void DataCheck::check_run(const TrainerOptions& options) const {
  if (trains_ && !trained_.empty()) {
    check_conventions(trained_, checkpoint_, *options.train_data, /*trains=*/true);
  }
  if (options.val_data) check_unseen(*options.val_data);
  for (const Evaluator& evaluator : options.evaluators) {
    if (evaluator.data) check_unseen(*evaluator.data);
  }
}

void DataCheck::check_unseen(const Dataset& data) const {
  if (trains_ || trained_.empty()) return;
  check_conventions(trained_, checkpoint_, data, /*trains=*/false);
}

}  // namespace composer::detail
