// What embedding tables add to a run's state: their weights and vocabularies under `model/`, and
// their moments and counts of steps under `learners/tables/`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/checkpoint/detail/live_tables.h>
#include <composer/checkpoint/detail/portion.h>

namespace composer::detail {

/// The parts that this rank holds. Its names are whole, as in `Trainer::save_state`.
class COMPOSER_API TableState : public Stateful {
 public:
  explicit TableState(torch::nn::Module& network) : tables_(live_tables(network)) {}

  NamedTensors save_state() const override;
  void restore_state(const NamedTensors& saved) override;

  bool empty() const { return tables_.empty(); }
  /// Whether this rank has any part to save.
  bool is_saved_here() const;
  /// Where each part in `save_state` lies in its whole. Unset if it is for another rank to save.
  std::map<std::string, std::optional<Portion::Box>> boxes() const;

  /// These two take what is to be restored of a checkpoint beside the model. The first throws if a
  /// table had another optimizer.
  void check_optimizers(const Checkpoint& checkpoint, const NamedTensors& wanted) const;
  void load_optimizers(const Checkpoint& checkpoint, const NamedTensors& wanted) const;

 private:
  std::vector<LiveTable> tables_;
};

}  // namespace composer::detail
