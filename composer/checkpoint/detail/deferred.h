// Tensors whose values stay out of memory. A meta tensor, which has only a shape and a type, stands
// for each among the others.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>
#include <composer/base/share.h>
#include <composer/core/stateful.h>

namespace composer::detail {

inline at::Tensor stand_in(at::IntArrayRef shape, at::ScalarType type) {
  return at::empty(shape, at::dtype(type).device(at::kMeta));
}

/// A tensor whose values lie in a file in order.
struct FiledTensor {
  std::string name;
  at::ScalarType type;
  std::vector<int64_t> shape;
  /// Where they start. It checks them first, if the format has a checksum. It needs the file.
  std::function<int64_t()> locate;
};

/// Returns whether the tensor is to stay in its file.
using Defer = std::function<bool(const FiledTensor&)>;

/// Like `read_safetensors` and `read_torch_save`, but with stand-ins for what is deferred.
NamedTensors scan_safetensors(Input& file, const Defer& defer);
NamedTensors scan_torch_save(Input& file, const Defer& defer);

/// Gives some whole rows of the matrix of that name.
using RowSource = std::function<at::Tensor(const std::string& name, const Share& rows)>;

/// Like `write_safetensors`, but takes the values of stand-ins from `source`, a few megabytes at a
/// time.
COMPOSER_API void stream_safetensors(Output& file, std::string_view name,
                                     const NamedTensors& tensors, const RowSource& source);

}  // namespace composer::detail
