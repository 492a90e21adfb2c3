#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>

namespace composer {

/// In the alphabetical order of their names.
using NamedTensors = std::map<std::string, at::Tensor, std::less<>>;

/// Anything whose past affects its future. Restoring what it saved continues the run exactly.
class COMPOSER_API Stateful {
 public:
  virtual ~Stateful() = default;

  /// The tensors may be the live ones: copy them to keep them.
  virtual NamedTensors save_state() const { return {}; }
  /// Copies the values, which may be on another device, and keeps no reference to them. Loading a
  /// checkpoint that has nothing of this object does not call it.
  virtual void restore_state(const NamedTensors& /*saved*/) {}
};

/// The tensor of that name. Throws DataError if the saved state lacks it.
COMPOSER_API const at::Tensor& saved_tensor(const NamedTensors& saved, std::string_view name);

}  // namespace composer
