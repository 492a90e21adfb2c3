#include <composer/core/dataset.h>

#include <utility>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/core/detail/shuffle.h>
#include <composer/hparams/schema.h>

namespace composer {

void Sampling::describe(Schema& s) {
  s.field("shuffle", shuffle, "Visit the samples in a new random order each epoch");
  s.field("drop_last", drop_last, "Leave out the samples that do not fill the last batch");
}

std::function<int64_t(int64_t)> Dataset::shuffled_order(RandomKey key) const {
  const auto samples = size();
  if (!samples) throw Error("a stream of unknown length has no order to shuffle");
  return detail::Shuffle{key, Permutation(*samples, key)};
}

Conventions Dataset::conventions() const {
  const auto names = class_names();
  return names.empty() ? Conventions() : Conventions{{"classes", {names.begin(), names.end()}}};
}

Batch Dataset::batch(std::span<const int64_t> indices, RandomKey key) const {
  in_use_.store(true, std::memory_order_relaxed);
  Batch loaded = load(indices, key);
  if (transforms_.empty() || loaded.samples() == 0) return loaded;

  // A copy, so that a transform that does write into its argument harms nothing.
  std::vector<at::Tensor> inputs = loaded[0].clone().unbind();
  for (size_t i = 0; i < inputs.size(); ++i) {
    RandomStream random(key.with("transform").with(indices[i]));
    for (const auto& transform : transforms_) inputs[i] = transform(inputs[i], random);
  }
  const at::Tensor stacked = at::stack(inputs);
  const bool same_rank = stacked.dim() == loaded[0].dim();
  loaded.set(0, same_rank ? stacked.contiguous(loaded[0].suggest_memory_format()) : stacked);
  return loaded;
}

void Dataset::add_transform(SampleTransform transform) {
  if (in_use_) throw Error("this dataset is already being read; add transforms by fit_start");
  transforms_.push_back(std::move(transform));
}

}  // namespace composer
