#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <composer/distributed/detail/sharded_gradients.h>

namespace composer::detail {

/// Brings the ranks' rows of the weights together: after each update if the model keeps them
/// whole, and for the length of a call if they are cut.
class ShardedWeights : public std::enable_shared_from_this<ShardedWeights> {
 public:
  /// The cut parameters that one call reads, by index.
  using Unit = std::vector<size_t>;
  using Call = std::function<at::Tensor(const at::Tensor&)>;

  /// The units are in the order of a forward pass, and may overlap.
  ShardedWeights(ShardedParameters parameters, std::vector<Unit> units, Lockstep& lockstep,
                 ProcessGroup& shard_group, at::Device device);
  ~ShardedWeights();
  ShardedWeights(const ShardedWeights&) = delete;
  ShardedWeights& operator=(const ShardedWeights&) = delete;

  /// Hands each rank's trained rows of the whole parameters to the others. A collective.
  void spread_updates();

  /// Makes the call with the unit's parameters whole, and has them whole again for backward.
  at::Tensor call_whole(size_t unit, const at::Tensor& input, const Call& call);
  void gradient_arrived(size_t index);
  /// Closes what a backward pass has left open, by skipping parameters or by failing.
  void finish_pass();

 private:
  /// Why a parameter is open.
  struct Readers {
    int calls = 0;
    /// A trained parameter is needed until its gradient arrives.
    bool gradient = false;
    /// A frozen one is needed until the backward pass leaves its unit.
    int backward_calls = 0;
  };

  void open(size_t unit, Place place);
  void close_unread(const Unit& unit);
  void hook_backward(size_t unit, const at::Tensor& output, const std::shared_ptr<bool>& inside);
  void enter_backward(size_t unit);
  void leave_backward(size_t unit);
  std::vector<RowExchange::Rows> rows_of(size_t unit) const;

  ShardedParameters parameters_;
  std::vector<Unit> units_;
  Lockstep& lockstep_;
  RowExchange exchange_;
  std::vector<Readers> readers_;
};

}  // namespace composer::detail
