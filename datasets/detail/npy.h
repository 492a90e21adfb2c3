// NumPy's files. Every failure is a DataError that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/stateful.h>

namespace composer::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Fills its argument with the next bytes.
using ReadNext = std::function<void(std::span<char>)>;

/// The array in a `.npy` file of `size` bytes, contiguous and in this machine's byte order.
COMPOSER_API at::Tensor read_npy(const std::string& name, int64_t size, const ReadNext& read);

/// The arrays of a `.npz` file. Those that are not `wanted` are listed, but left undefined.
NamedTensors read_npz(const std::filesystem::path& path,
                      const std::function<bool(const std::string&)>& wanted);

}  // namespace composer::detail
