#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer {

/// Logits as `linear(hidden, weight, bias)`, so that a fused loss can do without computing them.
struct DeferredLogits {
  /// [..., width].
  at::Tensor hidden;
  /// [classes, width].
  at::Tensor weight;
  /// [classes], or undefined.
  at::Tensor bias;
};

/// What a model's forward pass gives, by name. Even reading it is for one thread at a time.
class COMPOSER_API Outputs {
 public:
  Outputs() = default;
  Outputs(std::initializer_list<NamedTensors::value_type> tensors) : tensors_(tensors) {}

  /// These add an output, or replace the one of that name.
  void set(const std::string& name, at::Tensor tensor);
  void set(const std::string& name, DeferredLogits logits);

  /// Computes deferred logits when they are first read. Throws Error for an unknown name.
  const at::Tensor& operator[](std::string_view name) const;
  /// Null unless the output is deferred and still unread.
  const DeferredLogits* deferred(std::string_view name) const;
  /// Every output, with the deferred ones computed.
  const NamedTensors& all() const;

  /// The same tensors, cut off from autograd. Deferred logits stay deferred.
  Outputs detached() const;

  /// Computes once what several metrics derive from the outputs. `set` forgets it.
  const std::vector<at::Tensor>& remember(
      const std::string& key, const std::function<std::vector<at::Tensor>()>& compute) const;

 private:
  /// With the modes of the forward pass, which hold wherever the logits are read.
  struct Pending {
    DeferredLogits logits;
    bool tracks_gradients;
    at::ScalarType type;
  };

  mutable NamedTensors tensors_;
  mutable std::map<std::string, Pending, std::less<>> deferred_;
  mutable std::map<std::string, std::vector<at::Tensor>> remembered_;
};

}  // namespace composer
