#include <composer/datasets/parquet_edges.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/recsys/block_dataset.h>
#include <composer/datasets/detail/recsys/parquet_blocks.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>
#include <composer/hparams/detail/wording.h>

namespace composer {
namespace {

using detail::ParquetBlock;

constexpr std::string_view dataset_name = ParquetEdges::info.name;

/// The two ends, then the relation if the files have one.
std::vector<detail::ColumnChoice> columns_of(const ParquetEdgesHparams& hparams,
                                             const detail::ParquetReaders& files) {
  std::vector<detail::ColumnChoice> columns{{hparams.lhs}, {hparams.rhs}};
  const auto has_relations = [](const auto& file) { return file->contains("rel"); };
  if (hparams.rel || std::ranges::any_of(files, has_relations)) {
    columns.push_back({hparams.rel.value_or("rel")});
  }
  for (const auto& file : files) {
    for (const detail::ColumnChoice& column : columns) detail::check_no_lists(*file, column);
  }
  detail::check_ids_agree(files, hparams.lhs);
  detail::check_ids_agree(files, hparams.rhs);
  return columns;
}

class EdgeFiles final : public detail::ParquetBlocks {
 public:
  using ParquetBlocks::ParquetBlocks;

  Batch read(int64_t block) const override {
    ParquetBlock edges = decode(block);
    for (size_t column = 0; column < edges.columns.size(); ++column) {
      const std::vector<bool>& nulls = edges.columns[column].nulls;
      if (nulls.empty()) continue;
      const int64_t row = std::ranges::find(nulls, true) - nulls.begin();
      throw DataError("{}: it is null; remove the edge", edges.place(row, chosen()[column].name));
    }
    return {
        {"lhs", at::tensor(edges.columns[0].ids)},
        {"rel", has_relations() ? relations_of(edges) : at::zeros(edges.rows.size(), at::kLong)},
        {"rhs", at::tensor(edges.columns[1].ids)}};
  }

  FeatureLayout layout() const override { return {}; }

  void use_features(const FeatureLayout& needed) override {
    if (needed.relations.empty()) {
      throw ConfigError(
          "{}: the model has no relations; choose twhin, or the dataset parquet_features",
          dataset_name);
    }
    if (!has_relations() && needed.relations.size() > 1) {
      throw ConfigError(
          "{}: the model has {} relations, but {} has no column 'rel'; set rel to the column that "
          "tells them apart",
          dataset_name, needed.relations.size(), files().front()->name());
    }
    names_.clear();
    hashes_.clear();
    for (const Relation& relation : needed.relations) {
      detail::check_ids_fit_vocabulary(files(), chosen()[0].name, needed, relation.lhs);
      detail::check_ids_fit_vocabulary(files(), chosen()[1].name, needed, relation.rhs);
      names_.push_back(relation.name);
      hashes_.push_back(detail::id_of_text(relation.name));
    }
  }

 private:
  bool has_relations() const { return chosen().size() == 3; }

  at::Tensor relations_of(ParquetBlock& edges) const {
    std::vector<int64_t>& relations = edges.columns[2].ids;
    const bool are_names = detail::is_hashed(edges.file->column(chosen()[2]).type);
    // Without a model, indices have no bound, and names no index.
    const bool is_bounded = are_names || !names_.empty();
    for (int64_t row = 0; row < edges.rows.size(); ++row) {
      int64_t& relation = relations[row];
      if (are_names) relation = std::ranges::find(hashes_, relation) - hashes_.begin();
      if (relation < 0 || (is_bounded && relation >= std::ssize(names_))) {
        throw unknown_relation(edges, row);
      }
    }
    return at::tensor(relations);
  }

  DataError unknown_relation(const ParquetBlock& edges, int64_t row) const {
    const std::array column{detail::ColumnChoice{chosen()[2].name, detail::ReadAs::ids_and_texts}};
    const int64_t at = edges.rows.begin + row;
    const detail::ColumnValues cell =
        edges.file->read(column, {at, at + 1, edges.rows.total}).front();
    return DataError(
        "{}: {} is not among the model's {} relations ({}), which count from 0; add it to them, or "
        "remove its edges",
        edges.place(row, column[0].name),
        cell.texts.empty() ? std::to_string(cell.ids[0]) : detail::quote(cell.texts[0]),
        names_.size(), fmt::join(names_, ", "));
  }

  /// Of the model's relations.
  std::vector<std::string> names_;
  std::vector<int64_t> hashes_;
};

void check_no_bags(Schema& s, const SyntheticRecsysHparams& hparams) {
  const auto has_bags = [](const SyntheticFeature& feature) { return !feature.bag_length.empty(); };
  s.check(hparams.synthetic_bag_length == std::vector<int64_t>{1}, "synthetic_bag_length",
          "is not for edges, which have one id at each end; remove it");
  s.check(std::ranges::none_of(hparams.synthetic_features, has_bags), "synthetic_features",
          "sets a bag_length, but edges have one id at each end; remove that");
}

}  // namespace

void ParquetEdgesHparams::describe(Schema& s) {
  s.mixin(files);
  s.field("lhs", lhs, "The column of the entities at which edges start");
  s.field("rel", rel,
          "The column of their relations, as names or indices. Unset: `rel`, which a graph of one "
          "relation need not have");
  s.field("rhs", rhs, "The column of the entities at which they end");
  s.mixin(sampling);
  s.mixin(synthetic);
  check_no_bags(s, synthetic);
  s.unsupported("per_replica_batch_size", "set train_batch_size, which counts all ranks' edges");
  s.unsupported("in_batch_negatives", "it is a key of the model");
  s.unsupported("global_negatives", "negatives are drawn by the model");
}

std::shared_ptr<Dataset> ParquetEdges::build(const Hparams& hparams,
                                             const DatasetContext& context) {
  using detail::SyntheticRecsys;
  if (hparams.synthetic.pool.use_synthetic) {
    return std::make_shared<SyntheticRecsys>(
        SyntheticRecsys::Samples{std::string(dataset_name), SyntheticRecsys::Kind::edges},
        hparams.synthetic, hparams.files, hparams.sampling, context);
  }
  const detail::ParquetReaders files = detail::open_parquet_data(dataset_name, hparams.files);
  return detail::block_dataset(dataset_name,
                               std::make_unique<EdgeFiles>(files, columns_of(hparams, files)),
                               hparams.files, hparams.sampling);
}

}  // namespace composer
