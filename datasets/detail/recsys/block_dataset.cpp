#include <composer/datasets/detail/recsys/block_dataset.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>

#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/block_cache.h>
#include <composer/datasets/detail/recsys/block_order.h>
#include <composer/datasets/detail/recsys/gather.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/datasets/detail/rows.h>

namespace composer::detail {
namespace {

/// The source's blocks that hold any of the samples served.
struct ServedBlocks {
  struct Block {
    int64_t number;
    int64_t samples;
    /// Those before `offset`.
    int64_t skipped;
  };

  std::vector<Block> blocks;
  /// The index of each one's first sample, and then the dataset's size.
  std::vector<int64_t> starts{0};
};

ServedBlocks served_blocks(std::string_view dataset, const std::vector<int64_t>& sizes,
                           const RecsysFiles& files) {
  ServedBlocks served;
  int64_t passed = 0;
  for (int64_t number = 0; number < std::ssize(sizes); ++number) {
    const int64_t size = sizes[number];
    const int64_t skipped = std::clamp<int64_t>(files.offset - passed, 0, size);
    const int64_t room = files.limit ? *files.limit - served.starts.back() : size;
    if (const int64_t count = std::min(size - skipped, room); count > 0) {
      served.blocks.push_back({number, size, skipped});
      served.starts.push_back(served.starts.back() + count);
    }
    passed += size;
  }
  if (passed == 0) throw DataError("{}: the files hold no samples; check data_root", dataset);
  if (served.blocks.empty()) {
    throw ConfigError("{}: offset is {}, but the files hold only {} samples; lower it", dataset,
                      files.offset, passed);
  }
  return served;
}

class BlockDataset final : public Dataset {
 public:
  BlockDataset(std::string_view name, std::unique_ptr<BlockSource> source, const RecsysFiles& files,
               Sampling sampling)
      : Dataset(sampling),
        source_(std::move(source)),
        served_(served_blocks(name, source_->block_sizes(), files)),
        window_(std::min<int64_t>(files.shuffle_window, std::ssize(served_.blocks))),
        // While some threads start on a window, others are still in the one before.
        cache_(2 * window_, [this](int64_t block) { return decode(block); }) {}

  std::optional<int64_t> size() const override { return served_.starts.back(); }

  DataShape shape() const override {
    const std::shared_lock lock(source_mutex_);
    return {.features = std::make_shared<const FeatureLayout>(source_->layout())};
  }

  std::string summary() const override {
    const std::shared_lock lock(source_mutex_);
    const std::string features = summary_of(source_->layout());
    const std::string doubt = source_->doubt();
    return fmt::format("a recommender: {} samples{}{}{}{}", *size(),
                       features.empty() ? "" : " with ", features, doubt.empty() ? "" : "; ",
                       doubt);
  }

  void use_features(const FeatureLayout& features) override {
    const std::unique_lock lock(source_mutex_);
    if (needed_ && same_layout(*needed_, features)) return;
    needed_.reset();
    cache_.clear();
    source_->use_features(features);
    needed_ = features;
  }

  std::function<int64_t(int64_t)> shuffled_order(RandomKey key) const override {
    return BlockOrder(served_.starts, window_, key);
  }

 private:
  Batch load(std::span<const int64_t> indices, RandomKey /*key*/) const override {
    check_indices(indices, *size());
    std::vector<int64_t> blocks;
    std::unordered_map<int64_t, int64_t> part_of_block;
    std::vector<Pick> picks;
    picks.reserve(indices.size());
    for (const int64_t index : indices) {
      const int64_t block = run_holding(served_.starts, index);
      const auto [part, is_new] = part_of_block.try_emplace(block, std::ssize(blocks));
      if (is_new) blocks.push_back(block);
      picks.push_back(
          {part->second, served_.blocks[block].skipped + index - served_.starts[block]});
    }
    // Even an empty batch has fields.
    if (blocks.empty()) blocks.push_back(0);

    const std::shared_lock lock(source_mutex_);
    const std::vector<BlockCache::Block> decoded = cache_.get(blocks);
    std::vector<const Batch*> parts;
    parts.reserve(decoded.size());
    for (const BlockCache::Block& block : decoded) parts.push_back(&block.get());
    return gather(parts, picks);
  }

  Batch decode(int64_t index) const {
    const ServedBlocks::Block& block = served_.blocks[index];
    Batch batch = source_->read(block.number);
    if (batch.samples() != block.samples) {
      throw DataError(
          "block {} of the files has {} samples, and had {} when they were opened; do not change "
          "them during a run",
          block.number, batch.samples(), block.samples);
    }
    return batch;
  }

  std::unique_ptr<BlockSource> source_;
  ServedBlocks served_;
  int64_t window_;
  mutable BlockCache cache_;
  /// Shared to read the source, and exclusive to adapt it to a model.
  mutable std::shared_mutex source_mutex_;
  std::optional<FeatureLayout> needed_;
};

}  // namespace

std::shared_ptr<Dataset> block_dataset(std::string_view dataset,
                                       std::unique_ptr<BlockSource> source,
                                       const RecsysFiles& files, Sampling sampling) {
  return std::make_shared<BlockDataset>(dataset, std::move(source), files, sampling);
}

}  // namespace composer::detail
