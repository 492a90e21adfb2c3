#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/core/callback.h>
#include <composer/nn/slot.h>
#include <composer/trainer/strategy.h>

namespace composer::detail {

/// Recomputes the model's segments until the Trainer closes. As a callback, it comes after the
/// algorithms at each event, and so sees their surgery.
class Recomputation : public Callback {
 public:
  explicit Recomputation(RecomputeHparams hparams) : hparams_(std::move(hparams)) {}

  std::string_view name() const override { return "recompute"; }
  void on(Event event, State& state) override;
  void close(State& /*state*/) override { wrappers_.clear(); }

 private:
  RecomputeHparams hparams_;
  std::vector<std::shared_ptr<const nn::Slot::Wrapper>> wrappers_;
};

}  // namespace composer::detail
