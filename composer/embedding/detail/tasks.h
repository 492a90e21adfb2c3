// Threads take the next task when they are free, since memory makes equal tasks take unequal time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include <ATen/Parallel.h>

#include <composer/base/detail/divide_up.h>

namespace composer::detail {

/// One of the `count` pieces into which a table's work is cut.
struct TableTask {
  size_t table;
  int64_t index;
  int64_t count;
};

/// Cuts the tables' work, given as their numbers of ids, into about `tasks_per_thread` tasks for
/// each thread, and none into more than `most_pieces`. Then runs them all.
inline void run_tasks(std::span<const int64_t> ids, int64_t tasks_per_thread, int64_t most_pieces,
                      const std::function<void(const TableTask&)>& run) {
  constexpr int64_t least_ids = 1024;
  const int64_t total = std::reduce(ids.begin(), ids.end());
  const int64_t threads = std::clamp<int64_t>(total / least_ids, 1, at::get_num_threads());
  const int64_t size = std::max(least_ids, divide_up(total, threads * tasks_per_thread));
  std::vector<TableTask> tasks;
  for (size_t table = 0; table < ids.size(); ++table) {
    const int64_t count = std::clamp<int64_t>(divide_up(ids[table], size), 1, most_pieces);
    for (int64_t index = 0; index < count; ++index) tasks.push_back({table, index, count});
  }
  // The largest first, so that the last to finish is small.
  std::ranges::stable_sort(tasks, std::greater(),
                           [&](const TableTask& task) { return ids[task.table] / task.count; });
  std::atomic<size_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t i = next++; i < tasks.size(); i = next++) run(tasks[i]);
  });
}

}  // namespace composer::detail
