// Tensors of other frameworks, without a copy.
#pragma once

#include <cstdint>
#include <memory>

#include <ATen/core/Tensor.h>
#include <ATen/dlpack.h>

#include <composer/base/export.h>

namespace composer {

/// Each of these makes a copy.
struct DLPackOptions {
  /// Turns bfloat16 into float32.
  bool widen_bfloat16 = false;
  bool pin_memory = false;
};

/// A tensor in either of DLPack's forms, with the duty to call its deleter. That happens when the
/// last view of it goes, or at once if it cannot be used.
class COMPOSER_API DLPackTensor {
 public:
  // NOLINTBEGIN(google-explicit-constructor): callers pass what their framework gave them.
  DLPackTensor(DLManagedTensor* tensor);
  DLPackTensor(DLManagedTensorVersioned* tensor);
  // NOLINTEND(google-explicit-constructor)

  /// Shares the memory. Throws Error if LibTorch has no such version, type or device.
  at::Tensor view() const;

 private:
  std::shared_ptr<const DLTensor> tensor_;
  uint32_t major_version_ = DLPACK_MAJOR_VERSION;
};

/// Shares the memory, unless an option asks for a copy. Throws as `view` does.
COMPOSER_API at::Tensor from_dlpack(const DLPackTensor& tensor, const DLPackOptions& options = {});

/// A COO tensor, from TensorFlow's parts: `indices` [entries, rank] and `values` [entries].
/// Indices that are not int64 are copied.
COMPOSER_API at::Tensor sparse_from_dlpack(const DLPackTensor& indices, const DLPackTensor& values,
                                           at::IntArrayRef shape,
                                           const DLPackOptions& options = {});

}  // namespace composer
