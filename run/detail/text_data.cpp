#include <composer/run/detail/text_data.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/core/tokenizer.h>
#include <composer/datasets/detail/text/split_files.h>
#include <composer/datasets/glue.h>
#include <composer/datasets/lm.h>
#include <composer/datasets/parallel_text.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Data = Choice<Dataset>;

/// Without links, so that two spellings of a path are equal.
std::vector<fs::path> inputs_of(const Data& data) {
  std::vector<fs::path> paths = data.find<TextFiles>()->datadir;
  const auto* pairs = data.find<ParallelTextHparams>();
  if (pairs != nullptr && pairs->source_file) paths.push_back(*pairs->source_file);
  for (fs::path& path : paths) {
    std::error_code missing;
    fs::path real = fs::canonical(expand_home(path.string()), missing);
    if (!missing) path = std::move(real);
  }
  return paths;
}

/// A file that is named is read whole, whatever the split.
bool names_only_files(const Data& data) {
  const std::vector<fs::path> paths = inputs_of(data);
  return !paths.empty() && std::ranges::all_of(paths, [](const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
  });
}

/// Those that its folders give for its split. None if they are not here, as after training.
std::set<fs::path> files_of(const Data& data) try {
  const FileSearch search{.split = data.find<TextFiles>()->split,
                          .takes_plain_text = data.find<ParallelTextHparams>() == nullptr};
  std::set<fs::path> files;
  for (const fs::path& path : inputs_of(data)) {
    for (const fs::path& file : files_of_split(path, search)) {
      std::error_code missing;
      if (fs::path real = fs::canonical(file, missing); !missing) files.insert(std::move(real));
    }
  }
  return files;
} catch (const DataError&) {
  return {};
}

/// For two datasets that do not name the same text.
void check_no_shared_file(const Data& own, std::string_view label, const Data& training) {
  // A folder of all GLUE's tasks gives each its own files.
  if (own.find<GlueHparams>() != nullptr || training.find<SyntheticHparams>()->use_synthetic)
    return;
  const std::set<fs::path> trained = files_of(training);
  for (const fs::path& file : files_of(own)) {
    if (!trained.contains(file)) continue;
    throw ConfigError(
        "the evaluation set '{}' and train_dataset both read {}; leave it to one of them, or give "
        "both the same datadir and split, with holdout and use_holdout",
        label, file.string());
  }
}

/// A holdout counts rows, so it is the same text only if they are cut alike.
bool same_rows(const LmHparams& a, const LmHparams& b) {
  const auto has_a_document_each = [](const LmHparams& lm) {
    return lm.group_method == GroupMethod::truncate;
  };
  return a.documents.line_by_line == b.documents.line_by_line &&
         has_a_document_each(a) == has_a_document_each(b) &&
         (has_a_document_each(a) ||
          (a.max_seq_length == b.max_seq_length && a.use_masked_lm == b.use_masked_lm));
}

void check_other_text(const Data& own, std::string_view label, const Data& training) {
  if (own.name() != training.name() || own.find<SyntheticHparams>()->use_synthetic) return;
  if (!same_text(own, training)) {
    check_no_shared_file(own, label, training);
    return;
  }
  const auto* holdout = own.find<Holdout>();
  if (holdout != nullptr && holdout->holdout > 0) {
    const auto* lm = own.find<LmHparams>();
    if (lm == nullptr || same_rows(*lm, *training.find<LmHparams>())) return;
    throw ConfigError(
        "the evaluation set '{}' cuts its text into other rows than train_dataset, so its holdout "
        "is not that of training; make max_seq_length, group_method, line_by_line and "
        "use_masked_lm agree",
        label);
  }
  if (own.find<TextFiles>()->split == training.find<TextFiles>()->split) return;
  throw ConfigError(
      "the evaluation set '{}' has the very files of train_dataset, since split only chooses among "
      "those of a folder; name other files{}",
      label, holdout != nullptr ? ", or set some text aside with holdout and use_holdout" : "");
}

}  // namespace

bool same_text(const Data& a, const Data& b) {
  const auto* glue = a.find<GlueHparams>();
  if (glue != nullptr && glue->task != b.find<GlueHparams>()->task) return false;
  return inputs_of(a) == inputs_of(b) &&
         (a.find<TextFiles>()->split == b.find<TextFiles>()->split || names_only_files(a));
}

void follow_text(Data& own, std::string_view label, const Data& training, Purpose purpose) {
  if (auto* glue = own.find<GlueHparams>()) glue->for_prediction = purpose == Purpose::prediction;
  auto* files = own.find<TextFiles>();
  const auto* trained = training.find<TextFiles>();
  if (files == nullptr || trained == nullptr) return;
  if (!files->tokenizer_name) files->tokenizer_name = trained->tokenizer_name;
  if (!files->cache_dir) files->cache_dir = trained->cache_dir;
  if (purpose != Purpose::prediction) check_other_text(own, label, training);
}

void check_same_tokenizer(const DataShape& own, std::string_view label, const DataShape& training) {
  if (own.tokenizer && training.tokenizer &&
      own.tokenizer->fingerprint() != training.tokenizer->fingerprint()) {
    throw ConfigError(
        "the evaluation set '{}' has another tokenizer than train_dataset; remove its "
        "tokenizer_name",
        label);
  }
}

void report_tokenizing(RunHparams& run, const std::vector<std::shared_ptr<Logger>>& loggers) {
  const auto report = [loggers, since_report = Stopwatch()](int64_t done, int64_t total) mutable {
    constexpr double interval_seconds = 5;
    if (done == 0) since_report.lap();
    if (since_report.seconds() < interval_seconds) return;
    since_report.lap();
    const std::string text = fmt::format("tokenized {} of {}; later runs will use the cache",
                                         format_bytes(done), format_bytes(total));
    for (const auto& logger : loggers) logger->notice(text);
  };
  const auto listen = [&](Data& data) {
    auto* files = data.find<TextFiles>();
    if (files != nullptr && !files->progress) files->progress = report;
  };
  listen(run.train_dataset);
  for (EvaluatorEntry& entry : run.evaluators) listen(entry.eval_dataset);
}

}  // namespace composer::detail
