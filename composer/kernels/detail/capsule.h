// Lets an autograd function keep any value in its `saved_data`.
#pragma once

#include <utility>

#include <ATen/core/ivalue.h>

namespace composer::kernels::detail {

template <class T>
struct Capsule : torch::CustomClassHolder {
  explicit Capsule(T contents) : value(std::move(contents)) {}
  T value;
};

template <class T>
c10::IValue to_capsule(T value) {
  return c10::IValue::make_capsule(c10::make_intrusive<Capsule<T>>(std::move(value)));
}

template <class T>
T& from_capsule(const c10::IValue& capsule) {
  return static_cast<Capsule<T>&>(*capsule.toCapsule()).value;
}

}  // namespace composer::kernels::detail
