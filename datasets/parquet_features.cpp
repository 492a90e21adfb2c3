#include <composer/datasets/parquet_features.h>

#include <algorithm>
#include <set>

#include <composer/datasets/detail/recsys/block_dataset.h>
#include <composer/datasets/detail/recsys/parquet_examples.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>

namespace composer {
namespace {

void check_distinct(Schema& s, std::string_view key, const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) s.check(false, key, fmt::format("has '{}' twice", name));
  }
}

}  // namespace

void IdColumns::describe(Schema& s) {
  s.field("name", name, "One of `ids`").required();
  s.field("column", column, "The column of its ids. Unset: the one of its name");
  s.field("weights", weights, "A column with a number for each of those ids. Unset: all are 1");
}

void ParquetFeaturesHparams::describe(Schema& s) {
  s.mixin(files);
  s.field("dense", dense,
          "Columns of numbers, or of lists of one length. Null, NaN and infinity are 0");
  s.field("binary", binary, "The same, for values that are 0 or 1, or false or true");
  s.field("ids", ids, "Columns of integers or text, or of lists of them, named as their tables");
  s.field("id_columns", id_columns, "For those of `ids` that have weights, or another column")
      .keyed_by("name");
  s.field("labels", labels, "A column for each task. Unset: the data is for inference");
  s.field("weights", weights, "A column of the examples' weights. Unset: all are 1");
  s.field("dense_width", dense_width,
          "How many numbers the `dense` columns have in all. Unset: as in the files, or one each "
          "for synthetic data")
      .at_least(1);
  s.field("binary_width", binary_width, "The same for `binary`").at_least(1);
  s.mixin(sampling);
  s.mixin(synthetic);

  check_distinct(s, "dense", dense);
  check_distinct(s, "binary", binary);
  check_distinct(s, "ids", ids);
  check_distinct(s, "labels", labels);
  std::vector<std::string> described;
  for (const IdColumns& feature : id_columns) {
    described.push_back(feature.name);
    s.check(std::ranges::count(ids, feature.name) > 0, "id_columns",
            fmt::format("'{}' is not in ids; add it there", feature.name));
  }
  check_distinct(s, "id_columns", described);
  for (const std::string& label : labels) {
    s.check(std::ranges::count(dense, label) + std::ranges::count(binary, label) == 0, "labels",
            fmt::format("'{}' is a feature too, and would give itself away; remove one", label));
  }
  s.check(synthetic.pool.use_synthetic || !dense.empty() || !binary.empty() || !ids.empty(), "ids",
          "there are no features; name some columns in dense, binary or ids");
}

std::shared_ptr<Dataset> ParquetFeatures::build(const Hparams& hparams,
                                                const DatasetContext& context) {
  using detail::SyntheticRecsys;
  if (hparams.synthetic.pool.use_synthetic) {
    return std::make_shared<SyntheticRecsys>(
        SyntheticRecsys::Samples{.dataset = std::string(info.name),
                                 .layout = detail::stated_layout(hparams)},
        hparams.synthetic, hparams.files, hparams.sampling, context);
  }
  return detail::block_dataset(info.name, detail::parquet_examples(hparams), hparams.files,
                               hparams.sampling);
}

}  // namespace composer
