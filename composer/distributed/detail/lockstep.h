// Collectives must match across ranks, but passes through a model need not: one rank skips a block,
// has fewer microbatches, has no samples at all, or runs out of memory half way. So a collective
// inside a pass is an errand. Before each, all ranks say what they need next, and the most urgent
// errand is run by all. A rank that needs nothing helps with the others' until they are done too.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <composer/base/export.h>
#include <composer/core/process_group.h>

namespace composer::detail {

/// Most urgent first. Statistics come last, so that every rank that has some can catch up.
enum class Errand : uint8_t { gather_weights, reduce_gradients, look_up_rows, sum_statistics };

/// Where a rank is in its pass through the model. An earlier place goes first.
struct Place {
  static Place forward(int64_t layer) { return {0, layer}; }
  static Place backward(int64_t layer) { return {1, -layer}; }

  int64_t is_backward = 0;
  int64_t step = 0;

  auto operator<=>(const Place&) const = default;
};

class COMPOSER_API Lockstep {
 public:
  /// Joins in the collectives of an errand that only other ranks need. It must not allocate
  /// tensors, since this rank may have run out of memory.
  using Help = std::function<void(int64_t subject)>;

  /// From now on, these ranks keep step. They must all have met.
  void set_group(std::shared_ptr<ProcessGroup> group) { group_ = std::move(group); }

  /// Every rank must offer the same. Null withdraws the offer.
  void offer(Errand errand, Help help);
  bool has_errands() const;

  /// Calls `action`, which makes the errand's collectives, when its turn has come. The result
  /// counts the errands since the ranks last met, and is the same on all.
  int64_t run(Errand errand, int64_t subject, Place place, const std::function<void()>& action);
  /// This rank's next errands are for another microbatch, and wait for those of earlier ones.
  void next_pass() { ++pass_; }
  /// Helps the other ranks until all have called it. Then any collective may follow.
  void meet();

 private:
  struct Need {
    int64_t pass = 0;
    int64_t errand = 0;
    Place place;
    int64_t subject = 0;

    auto operator<=>(const Need&) const = default;
  };

  void help_until(const Need& own);
  Need most_urgent(const Need& own);

  std::shared_ptr<ProcessGroup> group_;
  std::vector<Need> needs_;
  std::array<Help, 4> offers_;
  int64_t pass_ = 0;
  int64_t errands_run_ = 0;
};

/// `group`, with a meeting of all the lockstep's ranks before each collective.
COMPOSER_API std::shared_ptr<ProcessGroup> meeting_first(std::shared_ptr<Lockstep> lockstep,
                                                         std::shared_ptr<ProcessGroup> group);

}  // namespace composer::detail
