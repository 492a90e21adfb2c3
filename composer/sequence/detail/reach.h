#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include <composer/base/error.h>
#include <composer/nn/transformer.h>

namespace composer::detail {

inline constexpr int64_t no_limit = std::numeric_limits<int64_t>::max();

/// How long a transformer's rows may be.
struct Reach {
  explicit Reach(const nn::Transformer& network) : key(network.options.positions_key) {
    const bool has_alibi = std::ranges::any_of(network.modules(false), [](const auto& module) {
      const auto* attention = dynamic_cast<const nn::Attention*>(module.get());
      return attention != nullptr && attention->alibi;
    });
    if (!has_alibi) positions = network.options.positions.value_or(no_limit);
  }

  void check(int64_t length, std::string_view fix) const {
    if (length <= positions) return;
    throw ConfigError("a row of {} tokens is too long, since the model's {} is {}; {}", length, key,
                      positions, fix);
  }

  std::string_view key;
  int64_t positions = no_limit;
};

}  // namespace composer::detail
