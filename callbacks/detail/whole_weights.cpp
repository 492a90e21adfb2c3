#include <composer/callbacks/detail/whole_weights.h>

#include <algorithm>
#include <string>
#include <vector>

#include <composer/base/detail/divide_up.h>
#include <composer/checkpoint/detail/live_tables.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/together.h>

namespace composer::detail {
namespace {

/// Whole on rank 0. A collective, which joins one tensor at a time, as the model may fit no device.
NamedTensors gather_weights(const State& state) {
  NamedTensors weights = state.model->save_state();
  for (const auto& [name, tensor] : state.model->tensors()) {
    const Shard* shard = state.shards.find(tensor);
    if (shard == nullptr || !weights.contains(name)) continue;
    const at::Tensor whole = shard->join(tensor);
    if (state.process_group->rank() > 0) continue;
    weights[name] = staging_tensor(whole.sizes(), whole.scalar_type()).copy_(whole);
  }
  return weights;
}

/// A collective. Each byte is 0 on all ranks but one, so a sum of integers keeps every bit.
at::Tensor gather_rows(ProcessGroup& group, const LiveTable& table, const at::Tensor& whole,
                       int64_t begin, int64_t end) {
  const int64_t bytes = (end - begin) * whole.size(1) * whole.element_size();
  const at::Tensor words = staging_tensor({divide_up(bytes, sizeof(int64_t))}, at::kLong).zero_();
  at::Tensor rows = words.view(whole.scalar_type())
                        .narrow(0, 0, (end - begin) * whole.size(1))
                        .view({end - begin, whole.size(1)});
  if (table.is_saved_here()) {
    const auto& [own, columns] = table.held()->part();
    const int64_t first = std::max(begin, own.begin);
    if (const int64_t count = std::min(end, own.end) - first; count > 0) {
      rows.narrow(0, first - begin, count)
          .slice(1, columns.begin, columns.end)
          .copy_(table.held()->weight().narrow(0, first - own.begin, count));
    }
  }
  group.sum(words);
  return rows;
}

}  // namespace

void with_whole_weights(const State& state,
                        const std::function<void(const NamedTensors&, const RowSource&)>& use) {
  ProcessGroup& group = *state.process_group;
  const std::vector<LiveTable> tables = live_tables(state.model->network());
  NamedTensors weights = gather_weights(state);
  weights.merge(outline(tables));

  // Rank 0 names a table, and then its rows.
  const auto gather = [&](const std::string& name, const Share& rows) {
    const int64_t begin = group.max(rows.begin);
    const int64_t end = group.max(rows.end);
    const LiveTable& table = *std::ranges::find(tables, name, &LiveTable::weight_name);
    return gather_rows(group, table, weights.at(name), begin, end);
  };
  if (group.rank() == 0) {
    const RowSource source = [&](const std::string& name, const Share& rows) {
      return gather(from_first_rank(group, [&] { return name; }), rows);
    };
    // Its empty result ends the others' loop.
    on_first_rank(group, [&] { use(weights, source); });
  } else {
    for (std::string name; !(name = from_first_rank(group, {})).empty();) gather(name, {});
  }
}

}  // namespace composer::detail
