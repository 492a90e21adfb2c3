#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include <torch/nn/module.h>

#include <composer/base/export.h>
#include <composer/nn/any_layer.h>

namespace composer::nn {

/// The place of one child in a Layer. LibTorch's modules have no virtual `forward` and no hooks;
/// calling a child through a slot is what lets algorithms replace it or watch it. A slot adds
/// nothing to parameter names.
class COMPOSER_API Slot {
 public:
  /// Sees a call's input and output, and returns the output to pass on.
  using Interceptor = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& output)>;
  using Interception = std::list<Interceptor>::const_iterator;
  using Call = std::function<at::Tensor(const at::Tensor& input, const SideInputs& side)>;
  /// Stands around a call of the occupant, which it makes through `call`. It may keep `call`.
  using Wrapper =
      std::function<at::Tensor(const at::Tensor& input, const SideInputs& side, const Call& call)>;

  /// Registers the occupant as the child `name` of `owner`. Layer::add_slot calls this.
  Slot(torch::nn::Module& owner, std::string name, AnyLayer occupant);
  /// A copy would not see what is done to the owner's slot: hold a `Slot&`.
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;

  /// Calls the occupant inside its wrappers, and then the interceptors.
  at::Tensor operator()(const at::Tensor& input, const SideInputs& side = {}) const;

  const std::string& name() const { return name_; }
  const AnyLayer& occupant() const { return occupant_; }
  const std::shared_ptr<torch::nn::Module>& module() const { return occupant_.module(); }

  /// Puts another module here, in the owner's training mode. Interceptors and wrappers stay.
  void replace(AnyLayer occupant);
  /// Runs after those that are there already, until the result is given to `remove`.
  Interception intercept(Interceptor interceptor) {
    return interceptors_.insert(interceptors_.end(), std::move(interceptor));
  }
  /// Not during a call of this slot.
  void remove(Interception interception) { interceptors_.erase(interception); }

  /// Lasts for as long as the caller holds the wrapper. A later one stands further out.
  void wrap(const std::shared_ptr<const Wrapper>& wrapper);

  /// Makes each call of this slot one of the segments that `recompute` runs twice.
  Slot& mark_segment() {
    is_segment_ = true;
    return *this;
  }
  bool is_segment() const { return is_segment_; }

  /// The occupant, if it is exactly an `M` and nothing intercepts or wraps it: only then may it be
  /// fused.
  template <class M>
  M* stock() const {
    torch::nn::Module& occupant = *module();
    return interceptors_.empty() && !is_wrapped() && typeid(occupant) == typeid(M)
               ? static_cast<M*>(&occupant)
               : nullptr;
  }

 private:
  bool is_wrapped() const;
  /// Through the first `wrappers` wrappers.
  at::Tensor call(const at::Tensor& input, const SideInputs& side, size_t wrappers) const;

  torch::nn::Module* owner_;
  std::string name_;
  AnyLayer occupant_;
  std::list<Interceptor> interceptors_;
  std::vector<std::weak_ptr<const Wrapper>> wrappers_;
  bool is_segment_ = false;
};

}  // namespace composer::nn
