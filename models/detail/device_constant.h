#pragma once

#include <utility>

#include <ATen/core/Tensor.h>

namespace composer::detail {

/// A tensor that is no part of a model's state, and moves once to where it is used. A copy in each
/// pass would wait for the device.
class DeviceConstant {
 public:
  DeviceConstant() = default;
  explicit DeviceConstant(at::Tensor value) : value_(std::move(value)) {}

  const at::Tensor& beside(const at::Tensor& other) const {
    if (value_.device() != other.device()) value_ = value_.to(other.device());
    return value_;
  }

 private:
  mutable at::Tensor value_;
};

}  // namespace composer::detail
