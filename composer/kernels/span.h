#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <ATen/record_function.h>

namespace composer {

/// Shows the work of a C++ scope to whatever observes LibTorch's operators, such as the profiler.
/// While nothing does, it costs a few nanoseconds.
class Span {
 public:
  /// Is named `category/name`.
  Span(std::string_view category, std::string_view name) {
    if (begin(at::RecordScope::USER_SCOPE)) {
      record_->before(std::string(category).append("/").append(name));
    }
  }

  /// Stands for an operator, which a kernel of ours may compute without LibTorch.
  template <class... Inputs>
  Span(std::string_view name, const at::Tensor& first, const Inputs&... others) {
    if (!begin(at::RecordScope::FUNCTION)) return;
    const std::array<c10::IValue, 1 + sizeof...(Inputs)> inputs{first, others...};
    record_->before(name, c10::ArrayRef<const c10::IValue>(inputs.data(), inputs.size()));
    record_->invalidateInputs();
  }

 private:
  bool begin(at::RecordScope scope) {
    auto observers = at::getStepCallbacksUnlessEmpty(scope);
    if (observers) record_ = std::make_unique<at::RecordFunction>(std::move(*observers));
    return observers.has_value();
  }

  std::unique_ptr<at::RecordFunction> record_;
};

}  // namespace composer
