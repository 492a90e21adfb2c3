#include <composer/algorithms/detail/surgery_algorithm.h>

#include <composer/algorithms/no_op_model.h>
#include <composer/core/state.h>

namespace composer::detail {

std::optional<std::string> surgery_conflict(const Algorithm& surgery, const Algorithm& other) {
  if (other.name() == NoOpModel::info.name) {
    return "that leaves no layers to change; remove one of the two";
  }
  return conflict_of_twins(surgery, other);
}

void log_layer_count(State& state, std::string_view key, int64_t count) {
  if (state.start != Start::autoresumed) state.log(key, count);
}

}  // namespace composer::detail
