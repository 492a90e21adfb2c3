#include <composer/nn/slot.h>

#include <algorithm>

#include <composer/base/error.h>
#include <composer/nn/detail/hook.h>
#include <composer/nn/detail/replay.h>

namespace composer::nn {
namespace {

void require_module(const AnyLayer& occupant, const std::string& slot_name) {
  if (occupant.module() != nullptr) return;
  throw ConfigError("the slot '{}' was given a null module; construct the module first", slot_name);
}

}  // namespace

Slot::Slot(torch::nn::Module& owner, std::string name, AnyLayer occupant)
    : owner_(&owner), name_(std::move(name)), occupant_(std::move(occupant)) {
  require_module(occupant_, name_);
  owner_->register_module(name_, module());
}

at::Tensor Slot::operator()(const at::Tensor& input, const SideInputs& side) const {
  if (!interceptors_.empty() || is_wrapped()) composer::detail::note_hook(input);
  at::Tensor output = call(input, side, wrappers_.size());
  for (const Interceptor& interceptor : interceptors_) {
    output = detail::Replay::intercept(interceptor, input, output);
  }
  return output;
}

at::Tensor Slot::call(const at::Tensor& input, const SideInputs& side, size_t wrappers) const {
  if (wrappers == 0) return occupant_(input, side);
  const auto inner = [this, wrappers](const at::Tensor& x, const SideInputs& beside) {
    return call(x, beside, wrappers - 1);
  };
  const auto wrapper = wrappers_[wrappers - 1].lock();
  return wrapper ? (*wrapper)(input, side, inner) : inner(input, side);
}

void Slot::wrap(const std::shared_ptr<const Wrapper>& wrapper) {
  std::erase_if(wrappers_, [](const auto& old) { return old.expired(); });
  wrappers_.emplace_back(wrapper);
}

bool Slot::is_wrapped() const {
  return std::ranges::any_of(wrappers_, [](const auto& wrapper) { return !wrapper.expired(); });
}

void Slot::replace(AnyLayer occupant) {
  require_module(occupant, name_);
  occupant_ = std::move(occupant);
  module()->train(owner_->is_training());
  owner_->replace_module(name_, module());
}

}  // namespace composer::nn
