#include <composer/algorithms/detail/run_rules.h>

#include <composer/embedding/collection.h>

namespace composer::detail {

void note_tables_left_out(const State& state, std::string_view algorithm) {
  if (embedding_collections(state.model->network()).empty()) return;
  state.notice(fmt::format("{} leaves out the embedding tables, and works on the rest of the model",
                           algorithm));
}

}  // namespace composer::detail
