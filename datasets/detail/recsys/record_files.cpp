#include <composer/datasets/detail/recsys/record_files.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <functional>
#include <future>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/machine.h>
#include <composer/datasets/detail/recsys/block_order.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

BlockLimits limits_of(const RecordIndexing& indexing, int64_t decoded_bytes) {
  constexpr int64_t most_growth = 8;
  const int64_t bytes = indexing.block_size.bytes;
  // A power of two, so that a small change of features does not call for new indexes.
  const auto samples = std::bit_floor<uint64_t>(most_growth * bytes / decoded_bytes);
  return {bytes, std::max<int64_t>(samples, 1)};
}

/// Runs each job once, until one fails. They wait for files, so they stay off LibTorch's threads.
void run_jobs(int64_t jobs, const std::function<void(int64_t)>& run) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    try {
      for (int64_t job = next++; job < jobs; job = next++) run(job);
    } catch (...) {
      next = jobs;
      throw;
    }
  };
  std::vector<std::future<void>> threads(std::min<int64_t>(jobs, available_cpus()));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
}

}  // namespace

RecordFiles::RecordFiles(std::vector<fs::path> paths, const RecordFormat& format,
                         const RecordIndexing& indexing, int64_t decoded_bytes)
    : paths_(std::move(paths)), format_(format), indexes_(paths_.size()) {
  const fs::path folder =
      indexing.cache_dir ? expand_home(indexing.cache_dir->string()) : cache_folder() / "indexes";
  run_jobs(std::ssize(paths_), [&](int64_t file) {
    indexes_[file].emplace(paths_[file], format_, limits_of(indexing, decoded_bytes), folder);
  });
  for (const auto& index : indexes_) starts_.push_back(starts_.back() + index->blocks());
}

std::vector<int64_t> RecordFiles::block_sizes() const {
  std::vector<int64_t> sizes;
  for (const auto& index : indexes_) {
    for (int64_t i = 0; i < index->blocks(); ++i) sizes.push_back(index->block(i).samples);
  }
  return sizes;
}

void RecordFiles::read(int64_t block, const SampleTaker& take) const {
  const int64_t file = run_holding(starts_, block);
  const RecordIndex& index = *indexes_[file];
  const int64_t number = block - starts_[file];
  read_block(*open_file(paths_[file]), format_, index.block(number), index.point(number), take);
}

RecordFiles::Division RecordFiles::divide_by(const SampleTest& passes) const {
  std::vector<std::atomic<bool>> found(paths_.size());
  run_jobs(std::ssize(paths_), [&](int64_t file) {
    found[file] = any_sample(*open_file(paths_[file]), format_, passes);
  });
  Division files;
  for (size_t file = 0; file < paths_.size(); ++file) {
    if (indexes_[file]->blocks() == 0) continue;
    (found[file] ? files.with : files.without).push_back(paths_[file]);
  }
  return files;
}

}  // namespace composer::detail
