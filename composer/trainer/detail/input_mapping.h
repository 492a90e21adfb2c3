#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

#include <composer/core/callback.h>
#include <composer/trainer/strategy.h>

namespace composer::detail {

/// What `inputs_split_mapping` says. Only samples can be split without changing the result.
struct InputMapping {
  /// Throws ConfigError for a mapping that asks for anything else.
  static InputMapping of(const ParallelismHparams& hparams);

  bool splits_batch = false;
  /// How many dimensions a field may have. Unset: any number.
  std::optional<std::set<int64_t>> covered;
};

/// Refuses a batch that the mapping does not cover, and says when a mapping would save time.
class MappingCheck : public Callback {
 public:
  explicit MappingCheck(const ParallelismHparams& hparams)
      : mapping_(InputMapping::of(hparams)), model_ranks_(hparams.mesh.model) {}

  std::string_view name() const override { return "inputs_split_mapping"; }
  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  InputMapping mapping_;
  int model_ranks_;
  bool advised_ = false;
};

}  // namespace composer::detail
