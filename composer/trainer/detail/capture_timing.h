#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ATen/core/Tensor.h>

namespace composer::detail {

/// What a graph takes for granted. It is valid for a step with an equal fingerprint.
class Fingerprint {
 public:
  void add(int64_t fact) { facts_.push_back(fact); }

  /// A tensor that the graph works on in place.
  void add_address(const at::Tensor& tensor) {
    const bool has_address = tensor.defined() && tensor.has_storage();
    add(has_address ? reinterpret_cast<intptr_t>(tensor.const_data_ptr()) : 0);
    if (has_address) add(tensor.requires_grad() ? tensor.numel() : -tensor.numel());
  }

  /// A tensor that is copied into the graph.
  void add_layout(const at::Tensor& tensor) {
    add(static_cast<int64_t>(tensor.scalar_type()));
    add(tensor.dim());
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      add(tensor.size(dim));
      add(tensor.stride(dim));
    }
  }

  bool operator==(const Fingerprint&) const = default;

 private:
  std::vector<int64_t> facts_;
};

/// Decides when to capture. That costs several steps, so each capture doubles the number of equal
/// steps that the next one waits for.
class CaptureTiming {
 public:
  /// Hears of a step for which there is no graph.
  bool is_due(const Fingerprint& step) {
    constexpr int most_wanted = 64;
    const bool repeats = equal_steps_ > 0 && step == last_;
    equal_steps_ = repeats ? equal_steps_ + 1 : 1;
    misses_ = std::min(misses_ + 1, unsteady_misses);
    last_ = step;
    if (equal_steps_ < wanted_) return false;
    wanted_ = std::min(2 * wanted_, most_wanted);
    note_hit();
    return true;
  }

  /// Hears of a step for which there is one.
  void note_hit() { equal_steps_ = misses_ = 0; }

  /// Whether the steps have long been too unlike each other.
  bool is_unsteady() const { return misses_ == unsteady_misses; }

 private:
  static constexpr int unsteady_misses = 100;

  Fingerprint last_;
  int equal_steps_ = 0;
  int wanted_ = 2;
  int misses_ = 0;
};

}  // namespace composer::detail
