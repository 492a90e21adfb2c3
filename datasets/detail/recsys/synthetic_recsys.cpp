#include <composer/datasets/detail/recsys/synthetic_recsys.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/InferenceMode.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/machine.h>
#include <composer/base/error.h>
#include <composer/data/detail/epoch_order.h>
#include <composer/datasets/detail/gpu_samples.h>
#include <composer/datasets/detail/pool_device.h>
#include <composer/datasets/detail/recsys/example_batch.h>
#include <composer/datasets/detail/recsys/gather.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/datasets/detail/recsys/random_ids.h>
#include <composer/datasets/detail/rows.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr int64_t usual_training_size = 100'000;
constexpr int64_t usual_evaluation_size = 10'000;

FeatureLayout filled_in(FeatureLayout own, const FeatureLayout& model) {
  if (own.dense == 0) own.dense = model.dense;
  if (own.binary == 0) own.binary = model.binary;
  if (own.ids.empty()) own.ids = model.ids;
  if (own.tasks.empty()) own.tasks = model.tasks;
  if (own.relations.empty()) own.relations = model.relations;
  for (IdFeature& feature : own.ids) {
    const auto table = std::ranges::find(model.ids, feature.name, &IdFeature::name);
    if (table != model.ids.end() && !feature.rows) feature = *table;
  }
  return own;
}

void check_names(std::string_view dataset, const FeatureLayout& layout,
                 const SyntheticRecsysHparams& hparams) {
  const std::vector<std::string> names = names_of(layout.ids);
  for (const SyntheticFeature& feature : hparams.synthetic_features) {
    if (std::ranges::count(names, feature.name) > 0) continue;
    throw ConfigError("{}: synthetic_features names '{}', which is no id feature; {}", dataset,
                      feature.name, names.empty() ? "remove it" : suggest(feature.name, names));
  }
}

/// The system would grant too much memory, and kill the process once it is filled.
void check_room(int64_t rows, double row_bytes) {
  const double bytes = static_cast<double>(rows) * row_bytes;
  if (const auto room = static_cast<double>(available_memory()); bytes > room) {
    throw OutOfMemoryError(
        "making {} synthetic samples needs {}, but only {} of memory is free; lower "
        "synthetic_num_unique_samples",
        rows, format_bytes(bytes), format_bytes(room));
  }
}

Bags random_bags(const RandomIds& ids, int64_t rows, RandomKey key) {
  Bags bags;
  RandomStream random(key);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t length = bags.lengths.emplace_back(ids.bag_length(random));
    for (int64_t i = 0; i < length; ++i) bags.ids.push_back(ids.id(random));
  }
  return bags;
}

Batch random_examples(const FeatureLayout& layout, const SyntheticRecsysHparams& hparams,
                      int64_t rows, RandomKey key) {
  const int64_t tasks = std::ssize(layout.tasks);
  double row_bytes = sizeof(float) * static_cast<double>(layout.dense + layout.binary + tasks);
  for (const IdFeature& feature : layout.ids) {
    // Ids and lengths are collected in vectors that grow by doubling, and then copied.
    row_bytes += 3 * sizeof(int64_t) * (1 + RandomIds(feature, hparams).mean_bag_length());
  }
  check_room(rows, row_bytes);

  const auto generator = [&](std::string_view field) {
    return at::detail::createCPUGenerator(key.with(field).bits());
  };
  const auto coins = [&](std::string_view field, int64_t width) {
    return at::randint(2, {rows, width}, generator(field), at::kFloat);
  };
  std::vector<Bags> sparse;
  sparse.reserve(layout.ids.size());
  for (const IdFeature& feature : layout.ids) {
    sparse.push_back(random_bags({feature, hparams}, rows, key.with("ids").with(feature.name)));
  }
  Batch batch;
  if (layout.dense > 0) {
    batch.set("dense", at::randn({rows, layout.dense}, generator("dense"), at::kFloat));
  }
  if (layout.binary > 0) batch.set("binary", coins("binary", layout.binary));
  if (!sparse.empty()) batch.set("sparse", keyed_bags(names_of(layout.ids), sparse));
  if (tasks > 0) batch.set("labels", coins("labels", tasks));
  return batch;
}

Batch random_edges(const FeatureLayout& layout, const SyntheticRecsysHparams& hparams, int64_t rows,
                   RandomKey key) {
  if (layout.relations.empty()) return {};
  const auto ids_of = [&](const std::string& name) {
    const auto feature = std::ranges::find(layout.ids, name, &IdFeature::name);
    return RandomIds(feature == layout.ids.end() ? IdFeature{.name = name} : *feature, hparams);
  };
  std::vector<std::pair<RandomIds, RandomIds>> ends;
  ends.reserve(layout.relations.size());
  for (const Relation& kind : layout.relations) {
    ends.emplace_back(ids_of(kind.lhs), ids_of(kind.rhs));
  }

  check_room(rows, 3 * sizeof(int64_t));
  const at::Tensor edges = at::empty({3, rows}, at::kLong);
  auto columns = edges.accessor<int64_t, 2>();
  RandomStream random(key);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t relation = random.below(std::ssize(ends));
    columns[0][row] = ends[relation].first.id(random);
    columns[1][row] = relation;
    columns[2][row] = ends[relation].second.id(random);
  }
  return {{"lhs", edges[0]}, {"rel", edges[1]}, {"rhs", edges[2]}};
}

}  // namespace

SyntheticRecsys::SyntheticRecsys(Samples samples, SyntheticRecsysHparams hparams,
                                 const RecsysFiles& files, Sampling sampling,
                                 const DatasetContext& context)
    : Dataset(sampling),
      samples_(std::move(samples)),
      hparams_(std::move(hparams)),
      size_(files.limit.value_or(context.split == "train" ? usual_training_size
                                                          : usual_evaluation_size)),
      device_(device_of(hparams_.pool.synthetic_device)),
      key_(RandomKey(context.seed).with("synthetic ids").with(context.split).with(files.offset)),
      layout_(samples_.layout) {}

DataShape SyntheticRecsys::shape() const {
  if (same_layout(samples_.layout, {})) return {};
  return {.features = std::make_shared<const FeatureLayout>(samples_.layout)};
}

void SyntheticRecsys::use_features(const FeatureLayout& features) {
  FeatureLayout layout = filled_in(samples_.layout, features);
  if (samples_.kind == Kind::examples) {
    check_features(samples_.dataset, layout, features);
  } else if (features.relations.empty()) {
    throw ConfigError("{} gives edges, but the model has no relations; use a dataset of examples",
                      samples_.dataset);
  }
  if (samples_.has_numbers && layout.dense + layout.binary == 0) {
    throw ConfigError(
        "{}: synthetic data needs the widths of the features in dense and binary; set schema to a "
        "file that exists, or give the model their number",
        samples_.dataset);
  }
  check_names(samples_.dataset, layout, hparams_);
  const std::scoped_lock lock(mutex_);
  if (!same_layout(layout, layout_)) pool_.reset();
  layout_ = std::move(layout);
}

std::shared_ptr<const SyntheticRecsys::Pool> SyntheticRecsys::pool() const {
  const std::scoped_lock lock(mutex_);
  if (pool_) return pool_;
  check_names(samples_.dataset, layout_, hparams_);
  const c10::InferenceMode for_training_too(false);
  const int64_t rows = std::min(hparams_.pool.synthetic_num_unique_samples, size_);
  const auto make = samples_.kind == Kind::examples ? random_examples : random_edges;
  const Batch batch = make(layout_, hparams_, rows, key_);
  if (batch.fields().empty()) {
    throw ConfigError(
        "{}: synthetic data follows the model's features, and it tells none; use a recommender",
        samples_.dataset);
  }
  Pool made{.samples = batch.to(device_)};
  if (batch.contains("sparse")) made.offsets = batch.keyed_jagged("sparse").offsets().to(device_);
  pool_ = std::make_shared<const Pool>(std::move(made));
  return pool_;
}

int64_t SyntheticRecsys::pool_bytes() const {
  const auto whole = pool();
  int64_t bytes = 0;
  for (const auto& [name, value] : whole->samples.fields()) {
    bytes += data_of(value).nbytes();
    if (is_jagged(value)) bytes += whole->offsets.nbytes();
  }
  return bytes;
}

Batch SyntheticRecsys::load(std::span<const int64_t> indices, RandomKey /*key*/) const {
  check_indices(indices, size_);
  const auto whole = pool();
  const int64_t rows = whole->samples.samples();
  if (!device_.is_cpu()) {
    const at::Tensor there = rows_on(device_, indices, rows);
    Batch batch;
    for (const auto& [name, value] : whole->samples.fields()) {
      if (const auto* bags = std::get_if<KeyedJaggedTensor>(&value)) {
        batch.set(name, gather_on_gpu(*bags, whole->offsets, indices, there));
      } else {
        batch.set(name, gather_on_gpu(data_of(value), there));
      }
    }
    return batch;
  }
  std::vector<Pick> picks;
  picks.reserve(indices.size());
  for (const int64_t index : indices) picks.push_back({0, index % rows});
  return gather(std::array{&whole->samples}, picks);
}

}  // namespace composer::detail
