#pragma once

#include <cstdint>
#include <optional>

#include <composer/base/byte_size.h>
#include <composer/base/detail/machine.h>
#include <composer/base/error.h>

namespace composer::detail {

/// Returns the TransformerOptions or BertOptions, unless even the weights would not fit in memory:
/// the system would grant it all the same, and kill the process once it is filled.
template <class Options>
Options fitting_in_memory(const Options& sizes) {
  const auto real = [](std::optional<int64_t> size) {
    return static_cast<double>(size.value_or(0));
  };
  const double layer_rows = (4 * real(sizes.width)) + (2 * real(sizes.hidden_width));
  const double rows =
      real(sizes.vocab_size) + real(sizes.positions) + (real(sizes.layers) * layer_rows);
  const double bytes = rows * real(sizes.width) * sizeof(float);
  if (const double room = real(available_memory()); bytes > room) {
    throw OutOfMemoryError(
        "the weights of {} layers of width {} need {}, but only {} of memory is free; choose a "
        "smaller model",
        sizes.layers, sizes.width, format_bytes(bytes), format_bytes(room));
  }
  return sizes;
}

}  // namespace composer::detail
