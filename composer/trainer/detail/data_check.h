#pragma once

#include <string>

#include <composer/base/export.h>
#include <composer/core/dataset.h>
#include <composer/trainer/detail/starting_point.h>

namespace composer::detail {

/// Holds a run's data to the conventions of the checkpoint that it starts from. Throws DataError.
class COMPOSER_API DataCheck {
 public:
  DataCheck() = default;
  DataCheck(const StartingPoint& start, bool trains);

  void check_run(const TrainerOptions& options) const;
  /// For evaluation or prediction. A run that trains holds such data to its training set instead.
  void check_unseen(const Dataset& data) const;

 private:
  Conventions trained_;
  std::string checkpoint_;
  bool trains_ = false;
};

}  // namespace composer::detail
