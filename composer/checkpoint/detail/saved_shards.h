#pragma once

#include <map>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/core/state.h>

namespace composer::detail {

inline constexpr std::string_view learners_prefix = "learners/";
inline constexpr std::string_view algorithms_prefix = "algorithms/";

/// `learners/sgd/0/fc.bias/steps` gives `fc.bias`.
std::string parameter_of(std::string_view name);

/// Tells which tensors of a run's saved state are shards: the cut parameters of the model, and what
/// learners and algorithms keep for a cut parameter under its name, as in `fc.weight/exp_avg`.
class COMPOSER_API SavedShards {
 public:
  explicit SavedShards(const State& state);

  /// Takes a name of `Trainer::save_state`. Null if the run holds that tensor whole.
  const Shard* find(std::string_view name, const at::Tensor& tensor) const;
  /// How many ranks hold one copy of the learners' state between them, and of the weights.
  int learners_degree() const { return degree_of(trained_); }
  int weights_degree() const { return degree_of(weights_); }

 private:
  struct Entry {
    Shard shard;
    /// What is kept for the parameter with fewer dimensions than this, such as a count, is whole.
    int64_t least_dimensions = 2;
  };
  /// By the parameter's name.
  using Table = std::map<std::string, Entry, std::less<>>;
  static int degree_of(const Table& table);

  Table weights_;
  Table trained_;
};

}  // namespace composer::detail
