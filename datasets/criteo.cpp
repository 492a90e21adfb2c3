#include <composer/datasets/criteo.h>

#include <optional>
#include <utility>

#include <composer/base/detail/text.h>
#include <composer/datasets/detail/recsys/block_dataset.h>
#include <composer/datasets/detail/recsys/criteo_lines.h>
#include <composer/datasets/detail/recsys/data_root.h>
#include <composer/datasets/detail/recsys/example_batch.h>
#include <composer/datasets/detail/recsys/layouts.h>
#include <composer/datasets/detail/recsys/record_files.h>
#include <composer/datasets/detail/recsys/synthetic_recsys.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view criteo_name = Criteo::info.name;
constexpr int64_t decoded_bytes = ((detail::criteo_counts + 1) * sizeof(float)) +
                                  (detail::criteo_categories * 2 * sizeof(int64_t));

FeatureLayout criteo_layout(bool labelled) {
  FeatureLayout layout{.dense = detail::criteo_counts};
  for (int64_t i = 0; i < detail::criteo_categories; ++i) {
    layout.ids.push_back({.name = fmt::format("cat_{}", i)});
  }
  if (labelled) layout.tasks = {"label"};
  return layout;
}

/// Kaggle's archive has a readme.txt, and is often left beside what was unpacked from it.
bool is_log(const fs::path& path) {
  const std::string file = detail::to_lower(path.filename().string());
  return !file.starts_with("readme") && !file.ends_with(".tar.gz") && !file.ends_with(".zip");
}

/// Reads only first lines, so that a wrong file is refused before any is indexed.
bool have_labels(const std::vector<fs::path>& paths) {
  std::optional<fs::path> labelled;
  std::optional<fs::path> unlabelled;
  for (const fs::path& path : paths) {
    detail::any_sample(*detail::open_file(path), detail::criteo_format, [&](std::string_view line) {
      const bool has_label = detail::has_criteo_label(line);
      detail::ExampleColumns unused;
      detail::add_criteo_line(line, has_label, unused);
      (has_label ? labelled : unlabelled) = path;
      return true;
    });
    if (labelled && unlabelled) {
      throw DataError("{}: {} has labels and {} has none; set data_root to files of one kind",
                      criteo_name, labelled->string(), unlabelled->string());
    }
  }
  return labelled.has_value();
}

class CriteoSource final : public detail::BlockSource {
 public:
  CriteoSource(std::vector<fs::path> paths, const RecordIndexing& indexing)
      : labelled_(have_labels(paths)),
        files_(std::move(paths), detail::criteo_format, indexing, decoded_bytes) {}

  std::vector<int64_t> block_sizes() const override { return files_.block_sizes(); }

  Batch read(int64_t block) const override {
    detail::ExampleColumns examples;
    files_.read(block,
                [&](std::string_view line) { detail::add_criteo_line(line, labelled_, examples); });
    return detail::batch_of(examples, detail::names_of(layout().ids));
  }

  FeatureLayout layout() const override { return criteo_layout(labelled_); }
  void use_features(const FeatureLayout& needed) override {
    detail::check_features(criteo_name, layout(), needed);
    for (const IdFeature& table : needed.ids) {
      detail::check_id_kind(criteo_name, table, /*is_text=*/false);
    }
  }

 private:
  bool labelled_;
  detail::RecordFiles files_;
};

}  // namespace

void CriteoHparams::describe(Schema& s) {
  s.mixin(files);
  s.mixin(indexing);
  s.mixin(sampling);
  s.mixin(synthetic);
}

std::shared_ptr<Dataset> Criteo::build(const Hparams& hparams, const DatasetContext& context) {
  if (hparams.synthetic.pool.use_synthetic) {
    return std::make_shared<detail::SyntheticRecsys>(
        detail::SyntheticRecsys::Samples{.dataset = std::string(criteo_name),
                                         .layout = criteo_layout(/*labelled=*/true)},
        hparams.synthetic, hparams.files, hparams.sampling, context);
  }
  auto source = std::make_unique<CriteoSource>(
      detail::data_files(criteo_name, hparams.files, is_log), hparams.indexing);
  return detail::block_dataset(criteo_name, std::move(source), hparams.files, hparams.sampling);
}

}  // namespace composer
