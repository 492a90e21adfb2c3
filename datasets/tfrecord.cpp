#include <composer/datasets/tfrecord.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <system_error>
#include <utility>

#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/datasets/detail/recsys/block_dataset.h>
#include <composer/datasets/detail/recsys/data_root.h>
#include <composer/datasets/detail/recsys/example_batch.h>
#include <composer/datasets/detail/recsys/example_roles.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/datasets/detail/recsys/record_files.h>
#include <composer/datasets/detail/recsys/shard_labels.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>
#include <composer/datasets/detail/recsys/tfrecord_frames.h>

namespace composer {
namespace {

namespace fs = std::filesystem;
using ExampleSchema = std::vector<detail::ExampleFeature>;

constexpr std::string_view tfrecord_name = TfRecord::info.name;
constexpr int64_t max_schema_bytes = 16'000'000;

ExampleSchema read_schema(const TfRecordHparams& hparams) {
  if (!hparams.schema) {
    throw ConfigError(
        "{} needs schema; set it to the JSON file that lists the features, or set use_synthetic: "
        "true to train on random data",
        tfrecord_name);
  }
  const fs::path path = detail::expand_home(hparams.schema->string());
  return detail::parse_example_schema(detail::read_file(path, max_schema_bytes), path.string());
}

/// Of any features that the keys or a model may choose.
int64_t most_decoded_bytes(const ExampleSchema& schema) {
  int64_t values = 0;
  for (const detail::ExampleFeature& feature : schema) values += 1 + feature.length.value_or(0);
  return values * static_cast<int64_t>(sizeof(int64_t));
}

/// Shards have any ending or none, so this only passes over what usually lies beside them.
bool is_shard(const fs::path& path) {
  const std::string file = detail::to_lower(path.filename().string());
  return !file.starts_with("readme") &&
         std::ranges::none_of(std::array{".json", ".pbtxt", ".txt", ".yaml", ".idx", ".index"},
                              [&](const char* ending) { return file.ends_with(ending); });
}

class TfRecordSource final : public detail::BlockSource {
 public:
  explicit TfRecordSource(TfRecordHparams hparams)
      : hparams_(std::move(hparams)),
        schema_(read_schema(hparams_)),
        roles_(detail::roles_of(hparams_, schema_, {})),
        files_(detail::data_files(tfrecord_name, hparams_.files, is_shard), detail::tfrecord_format,
               hparams_.indexing, most_decoded_bytes(schema_)),
        labelled_(detail::have_labels(files_, roles_.labels)) {}

  std::vector<int64_t> block_sizes() const override { return files_.block_sizes(); }

  Batch read(int64_t block) const override {
    detail::ExampleParser parser(roles_);
    files_.read(block, [&](std::string_view example) { parser.add(example); });
    if (!labelled_) parser.examples().labels.clear();
    Batch batch = detail::batch_of(parser.examples(), detail::names_of(layout().ids));
    if (batch.fields().empty()) {
      throw ConfigError("{} has no features to give; set dense, binary or ids", tfrecord_name);
    }
    return batch;
  }

  /// It has the tasks even without labels, since a model's heads may follow them.
  FeatureLayout layout() const override { return detail::layout_of(roles_); }

  /// A name that the schema and the files spell differently would pass for zeros.
  std::string doubt() const override {
    constexpr size_t most_shown = 5;
    std::set<std::string_view> absent;
    for (const detail::ExampleFeature& feature : schema_) absent.insert(feature.name);
    int64_t examples = 0;
    files_.read(0, [&](std::string_view example) {
      ++examples;
      if (absent.empty()) return;
      for (const std::string_view found : detail::feature_names_in(example)) absent.erase(found);
    });
    if (absent.empty()) return {};
    const size_t shown = std::min(absent.size(), most_shown);
    return fmt::format(
        "no example up to record {} has the schema's '{}'{}, "
        "so check that the files use such names",
        examples, fmt::join(absent.begin(), std::next(absent.begin(), shown), "', '"),
        absent.size() > shown ? fmt::format(" or {} more", absent.size() - shown) : "");
  }

  void use_features(const FeatureLayout& needed) override {
    detail::ExampleRoles roles = detail::roles_of(hparams_, schema_, needed);
    const FeatureLayout given = detail::layout_of(roles);
    detail::check_features(tfrecord_name, given, needed);
    for (const IdFeature& table : needed.ids) {
      const auto feature = std::ranges::find(roles.ids, table.name, &detail::ExampleFeature::name);
      detail::check_id_kind(tfrecord_name, table, feature->kind == detail::ListKind::bytes_list);
    }
    if (given.tasks != layout().tasks) labelled_ = detail::have_labels(files_, roles.labels);
    roles_ = std::move(roles);
  }

 private:
  TfRecordHparams hparams_;
  ExampleSchema schema_;
  detail::ExampleRoles roles_;
  detail::RecordFiles files_;
  bool labelled_;
};

/// A schema that is at hand is used, since a model may take its widths from it.
FeatureLayout synthetic_layout(const TfRecordHparams& hparams) {
  std::error_code ignored;
  if (hparams.schema && fs::exists(detail::expand_home(hparams.schema->string()), ignored)) {
    return detail::layout_of(detail::roles_of(hparams, read_schema(hparams), {}));
  }
  FeatureLayout layout{.tasks = hparams.labels};
  for (const std::string& feature : hparams.ids) layout.ids.push_back({.name = feature});
  return layout;
}

}  // namespace

void TfRecordHparams::describe(Schema& s) {
  s.mixin(files);
  s.field("schema", schema, "A JSON file with each feature's feature_name, dtype and length");
  const auto features = [&](std::string_view key, std::vector<std::string>& names,
                            std::string_view help) {
    s.field(key, names, help);
    s.check(std::set(names.begin(), names.end()).size() == names.size(), key,
            "names a feature twice");
  };
  features("dense", dense, "The features of real numbers, in the order of their columns");
  features("binary", binary, "The features of zeros and ones, in the order of their columns");
  features("ids", ids, "The features of ids or text; by default, the model's tables");
  features("labels", labels, "One feature for each task; by default, the model's tasks");
  s.field("weights", weights, "The feature that weighs each example");
  s.mixin(indexing);
  s.mixin(sampling);
  s.mixin(synthetic);
}

std::shared_ptr<Dataset> TfRecord::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.pool.use_synthetic) {
    return std::make_shared<detail::SyntheticRecsys>(
        detail::SyntheticRecsys::Samples{
            .dataset = std::string(tfrecord_name),
            .layout = synthetic_layout(hparams),
            .has_numbers = !hparams.dense.empty() || !hparams.binary.empty()},
        hparams.synthetic, hparams.files, hparams.sampling, context);
  }
  return detail::block_dataset(tfrecord_name, std::make_unique<TfRecordSource>(hparams),
                               hparams.files, hparams.sampling);
}

}  // namespace composer
