#include <composer/algorithms/detail/surgery_algorithm.h>

#include <composer/algorithms/no_op_model.h>
#include <composer/core/state.h>

namespace composer::detail {

std::optional<std::string> surgery_conflict(const Algorithm& surgery, const Algorithm& other) {
  if (other.name() == surgery.name()) return "it changes each layer once; list it once";
  if (other.name() == NoOpModel::info.name) {
    return "that leaves no layers to change; remove one of the two";
  }
  return std::nullopt;
}

void log_layer_count(State& state, std::string_view key, int64_t count) {
  if (state.start != Start::autoresumed) state.log(key, count);
}

void note_no_effect(const State& state, std::string_view algorithm, std::string_view reason) {
  state.notice(fmt::format("{} has no effect: {}", algorithm, reason));
}

}  // namespace composer::detail
