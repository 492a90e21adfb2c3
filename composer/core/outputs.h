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

/// Logits that are not computed yet, so that a fused loss can do without them.
struct DeferredLogits {
  at::Tensor hidden;
  at::Tensor weight;
  /// May be undefined.
  at::Tensor bias;
};

/// What a model's forward pass gives, by name.
class COMPOSER_API Outputs {
 public:
  Outputs() = default;
  Outputs(std::initializer_list<NamedTensors::value_type> tensors) : tensors_(tensors) {}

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
