#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/placement.h>

namespace composer {

/// How the ranks' numbers are combined, element by element.
enum class Reduction : uint8_t { sum, max };

/// A collective under way. Its tensor must be left alone until `wait` has returned.
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  /// `wait` calls `finish`.
  explicit Pending(std::function<void()> finish) : finish_(std::move(finish)) {}

  /// Throws RankError if another rank has failed or is too late. A second call does nothing.
  void wait() {
    if (finish_) std::exchange(finish_, nullptr)();
  }

 private:
  std::function<void()> finish_;
};

/// The processes that train one model together.
///
/// Every rank must start the same collectives in the same order. They work in place, on contiguous
/// tensors on the CPU or the run's device, and take no memory that `memory_limit` counts.
class COMPOSER_API ProcessGroup {
 public:
  explicit ProcessGroup(const Placement& placement) : placement_(placement) {}
  virtual ~ProcessGroup() = default;

  const Placement& placement() const { return placement_; }
  int rank() const { return placement_.rank; }
  int size() const { return placement_.world_size; }

  /// Every rank gets the result, in the same bits.
  virtual Pending all_reduce(const at::Tensor& tensor, Reduction reduction) = 0;
  /// Every rank gets the values of the rank `root`.
  virtual Pending broadcast(const at::Tensor& tensor, int root) = 0;
  /// `rows` has one row for each rank. Each rank gives its own, and receives the others.
  virtual Pending all_gather(const at::Tensor& rows) = 0;
  /// Each rank's own row becomes that row's sum over all ranks. The others become meaningless.
  virtual Pending reduce_scatter(const at::Tensor& rows) = 0;
  /// Sends each rank r the next `sent_rows[r]` rows of `sent`, and fills the next
  /// `received_rows[r]` rows of `received` with what r sends. Any count may be 0.
  virtual Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_rows,
                             const at::Tensor& sent, std::span<const int64_t> sent_rows) = 0;
  /// The group of the ranks that give the same `color`, in their present order.
  virtual std::shared_ptr<ProcessGroup> split(int color) = 0;

  // These are collectives too, and wait.

  void sum(const at::Tensor& tensor) { all_reduce(tensor, Reduction::sum).wait(); }
  int64_t max(int64_t value);
  bool any(bool flag) { return max(flag ? 1 : 0) > 0; }
  void barrier() { max(0); }
  /// Rank 0's bytes.
  std::string broadcast_text(std::string_view text);
  /// Every rank's bytes, which may differ in length.
  std::vector<std::string> gather_text(std::string_view text);

 private:
  Placement placement_;
};

}  // namespace composer
