#pragma once

#include <array>
#include <cstdint>

#include <composer/base/enum_names.h>

namespace composer {

/// The type that forward passes compute in. Weights stay fp32.
enum class Precision : uint8_t {
  fp32,
  /// The device's usual autocast: fp16 on a GPU, bf16 on a CPU.
  amp,
  amp_bf16,
  /// With a loss scaler.
  amp_fp16,
};

constexpr auto enum_names(Precision /*tag*/) {
  return std::to_array<EnumName<Precision>>({{"fp32", Precision::fp32},
                                             {"amp", Precision::amp},
                                             {"amp_bf16", Precision::amp_bf16},
                                             {"amp_fp16", Precision::amp_fp16},
                                             {"bf16", Precision::amp_bf16},
                                             {"fp16", Precision::amp_fp16}});
}

}  // namespace composer
