#pragma once

#include <algorithm>
#include <cstdint>

namespace composer {

/// The rows [begin, end) out of `total`: a rank's part of a batch or of a tensor.
struct Share {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t total = 0;

  constexpr int64_t size() const { return end - begin; }
  bool operator==(const Share&) const = default;
};

/// Share number `part`, from 0, of `parts`. Shares follow one another and differ by at most one
/// row. The first is never the smaller.
constexpr Share share_of(int64_t total, int64_t part, int64_t parts) {
  const auto start = [&](int64_t of) {
    return (of * (total / parts)) + std::min(of, total % parts);
  };
  return {start(part), start(part + 1), total};
}

}  // namespace composer
