#pragma once

#include <cstdint>

#include <torch/nn/module.h>

#include <composer/algorithms/detail/surgery_algorithm.h>

namespace composer {

struct COMPOSER_API AlibiHparams {
  int64_t max_sequence_length = 0;
  double train_sequence_length_scaling = 0.25;

  void describe(Schema& s);
};

/// Switches the position embeddings off, and has each head of self-attention lower its scores in
/// proportion to distance (Press et al., 2022). Returns how many attention layers do so.
COMPOSER_API int64_t apply_alibi(torch::nn::Module& network);

/// Its priority is high, so that other algorithms see the rows as they are trained on.
class COMPOSER_API Alibi
    : public detail::SurgeryAlgorithm<Alibi, AlibiHparams, detail::SurgeryPriority::alibi> {
 public:
  static constexpr PluginInfo info{
      "alibi",
      "Biases attention by distance, so that training on short sequences serves long ones"};
  using SurgeryAlgorithm::SurgeryAlgorithm;

  bool match(Event event, const State& state) const override;
  void apply(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return true; }

 private:
  bool has_effect_ = false;
};

}  // namespace composer
