#pragma once

#include <cstdint>
#include <string>

#include <composer/base/random.h>
#include <composer/core/algorithm.h>
#include <composer/core/batch.h>
#include <composer/core/model.h>

namespace composer {

struct COMPOSER_API SelectiveBackpropHparams {
  double start = 0.5;
  double end = 0.9;
  double keep = 0.5;
  double scale_factor = 1.0;
  int interrupt = 2;
  std::string input_key = "0";
  std::string target_key = "1";

  void describe(Schema& s);
};

/// Whether to select from this batch, when the part `elapsed` of training is done.
COMPOSER_API bool should_selective_backprop(double elapsed, int64_t batch_in_epoch,
                                            const SelectiveBackpropHparams& hparams);

/// Which samples to keep, as places in the order of rising loss: int64 [trunc(keep x samples)], and
/// at least one. Later places are likelier (Jiang et al., 2019).
COMPOSER_API at::Tensor draw_loss_ranks(int64_t samples, double keep, RandomStream& random);

/// The samples whose losses have those ranks. They are scored in the model's present mode, without
/// gradients, and its buffers stay as they were. Below a `scale_factor` of 1, the score is that of
/// smaller inputs.
COMPOSER_API Batch select_using_loss(Model& model, const Batch& batch, const at::Tensor& ranks,
                                     double scale_factor = 1, FieldKey input_key = 0);

class COMPOSER_API SelectiveBackprop
    : public Plugin<SelectiveBackprop, Algorithm, SelectiveBackpropHparams> {
 public:
  static constexpr PluginInfo info{"selective_backprop",
                                   "Trains mostly on the samples with the highest loss"};
  using Plugin::Plugin;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }
  /// First, so that no work goes into samples that are then dropped.
  int priority() const override { return 40; }
};

}  // namespace composer
