#include <composer/algorithms/no_op_model.h>

#include <memory>

#include <ATen/ATen.h>

#include <composer/core/state.h>

namespace composer {
namespace {

class ScaledTarget : public Model {
 public:
  ScaledTarget()
      : Model(std::make_shared<torch::nn::Module>("NoOpModel")),
        weight_(network().register_parameter("weights", at::full({1}, 1.5, at::kFloat))) {}

  Outputs forward(const Batch& batch) override {
    return {{"predictions", target_of(batch) * weight_}};
  }
  NamedTensors loss(const Outputs& outputs, const Batch& batch) override {
    return {{"total", at::mse_loss(outputs["predictions"], target_of(batch))}};
  }

 private:
  static at::Tensor target_of(const Batch& batch) {
    return batch.class_targets(1).labels.to(at::kFloat);
  }

  at::Tensor weight_;
};

}  // namespace

bool NoOpModel::match(Event event, const State& /*state*/) const { return event == Event::init; }

void NoOpModel::apply(Event /*event*/, State& state) {
  state.model = std::make_shared<ScaledTarget>();
}

}  // namespace composer
