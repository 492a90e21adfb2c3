#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/base/random.h>
#include <composer/core/batch.h>
#include <composer/core/data_shape.h>

namespace composer {

class Schema;

/// How a dataset is cut into batches. A mixin of every dataset's hparams.
struct COMPOSER_API Sampling {
  bool shuffle = true;
  bool drop_last = true;

  void describe(Schema& s);
};

/// What a dataset has settled from its data, and what a model that learns from it depends on: the
/// order of its `classes`, say. Each has a name and a list of words. Checkpoints record them.
using Conventions = std::map<std::string, std::vector<std::string>>;

/// What a dataset may depend on beside its hparams.
struct DatasetContext {
  uint64_t seed = 0;
  /// `train`, or the label of the evaluator.
  std::string split = "train";
  /// Those that the model has learnt, if it has any, for the dataset to follow in place of its own.
  Conventions trained;
};

/// Changes one input (no batch dimension) and returns the result, leaving its argument as it is.
using SampleTransform = std::function<at::Tensor(const at::Tensor& input, RandomStream& random)>;

/// Makes batches: indices in, a filled Batch out.
///
/// A dataset without a size is a stream. It is asked for consecutive indices, by one thread at a
/// time: from 0 in each epoch, or from where a resumed run left off. It ends the epoch by returning
/// fewer samples, and may be asked for a few more batches, which are dropped. It is never shuffled.
class COMPOSER_API Dataset {
 public:
  static constexpr std::string_view kind = "dataset";
  using Context = DatasetContext;

  explicit Dataset(Sampling sampling = {}) : sampling_(sampling) {}
  virtual ~Dataset() = default;

  /// The number of samples, which must not change. Unset for a stream.
  virtual std::optional<int64_t> size() const = 0;
  virtual DataShape shape() const { return {}; }
  /// True if a batch costs little more than a copy, so that loader threads would not pay on a CPU.
  virtual bool in_memory() const { return false; }
  const Sampling& sampling() const { return sampling_; }

  /// What the labels stand for, if they have names. Evaluation sets must agree with training.
  virtual std::span<const std::string> class_names() const { return {}; }
  /// By default, `class_names` as `classes`.
  virtual Conventions conventions() const;
  /// Where a sample comes from, such as its file, so that its prediction can be mapped back.
  virtual std::optional<std::string> sample_name(int64_t /*index*/) const { return std::nullopt; }
  /// What it has inferred from its data that the user should check, if anything.
  virtual std::string summary() const { return {}; }
  /// How many samples it could not read and why, unless that is as at the last call.
  virtual std::optional<std::string> take_skip_report() { return std::nullopt; }
  /// The Trainer tells it of the model's vocabulary before the first batch, for synthetic text.
  virtual void use_vocabulary(int64_t /*size*/) {}
  /// The same for a recommender's features: synthetic data follows them, and files must have them.
  virtual void use_features(const FeatureLayout& /*features*/) {}

  /// The index of the sample at each position of a shuffled epoch. By default every order is as
  /// likely as any other; data on disk keeps near positions within few blocks. Needs a size.
  virtual std::function<int64_t(int64_t position)> shuffled_order(RandomKey key) const;

  /// The samples at `indices`, transformed. `key` names the run and the epoch.
  Batch batch(std::span<const int64_t> indices, RandomKey key) const;

  /// Adds a transform of each sample's first field. Throws Error once a batch has been made.
  void add_transform(SampleTransform transform);

 protected:
  /// One row for each index, in their order, with the same fields every time. May run on several
  /// threads at once. Sample i draws only from `key.with(i)`.
  virtual Batch load(std::span<const int64_t> indices, RandomKey key) const = 0;

 private:
  Sampling sampling_;
  std::vector<SampleTransform> transforms_;
  mutable std::atomic<bool> in_use_ = false;
};

}  // namespace composer
