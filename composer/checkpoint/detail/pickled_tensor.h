// What the pickle in a file of torch.save says of a tensor. The values are elsewhere in the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <c10/core/ScalarType.h>

#include <composer/base/detail/pickle.h>
#include <composer/base/detail/store.h>

namespace composer::detail {

/// Limits the names of tensors and storages.
inline constexpr size_t max_pickled_name_bytes = 1024;

struct PickledStorage {
  std::string_view key;
  /// Bytes, if only the tensors have a dtype.
  c10::ScalarType type;
  int64_t bytes;
};

/// A view that lies within its storage.
struct PickledTensor {
  std::string_view name;
  PickledStorage storage;
  c10::ScalarType type;
  int64_t offset;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  bool is_conjugate = false;
  bool is_negative = false;
};

/// Nothing if the value is not a storage of a known dtype and a possible size.
std::optional<PickledStorage> as_storage(const PickleValue& value);

/// Whether the value is a tensor or parameter of any layout.
bool is_tensor(const PickleValue& value);

/// Throws DataError if the tensor is not dense, or is described wrongly.
PickledTensor describe_tensor(std::string_view name, const PickleValue& value, const Input& file);

}  // namespace composer::detail
