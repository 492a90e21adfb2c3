#include <composer/nn/slot.h>

namespace composer::nn {

Slot::Slot(torch::nn::Module& owner, std::string name, AnyLayer occupant)
    : owner_(&owner), name_(std::move(name)), occupant_(std::move(occupant)) {
  owner_->register_module(name_, module());
}

at::Tensor Slot::operator()(const at::Tensor& input) const {
  at::Tensor output = occupant_(input);
  for (const Interceptor& interceptor : interceptors_) output = interceptor(input, output);
  return output;
}

void Slot::replace(AnyLayer occupant) {
  occupant_ = std::move(occupant);
  module()->train(owner_->is_training());
  owner_->replace_module(name_, module());
}

}  // namespace composer::nn
