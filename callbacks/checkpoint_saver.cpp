#include <composer/callbacks/checkpoint_saver.h>

#include <composer/base/detail/store.h>
#include <composer/base/name_pattern.h>
#include <composer/callbacks/detail/saver.h>
#include <composer/checkpoint/detail/save_folder.h>

namespace composer {
namespace {

void check_plain(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
    throw ConfigError("'{}' must be a name without slashes, and must not start with a dot", name);
  }
}

void check_filename(const CheckpointSaverHparams& h) {
  const auto name_at = [&](int64_t epoch, int64_t batch_in_epoch) {
    const int64_t batch = (2 * epoch) + batch_in_epoch;
    return fill_name(h.filename, {.time = Timestamp{.iteration = epoch,
                                                    .epoch = epoch,
                                                    .batch = batch,
                                                    .sample = batch,
                                                    .token = batch,
                                                    .batch_in_epoch = batch_in_epoch,
                                                    .sample_in_epoch = batch_in_epoch}});
  };
  const std::string first = name_at(0, 0);
  check_plain(first);
  if (first == h.latest_filename || first == detail::best_pointer) {
    throw ConfigError("'{}' is the name of a pointer; choose another", first);
  }
  for (const char* packed : {".tar", ".tgz", ".gz", ".bz2", ".xz", ".lzma", ".lz4", ".zst"}) {
    if (first.ends_with(packed)) {
      throw ConfigError("a checkpoint is a plain folder; drop the {}", packed);
    }
  }
  const bool repeats = first == name_at(0, 1) || first == name_at(1, 0);
  const bool is_constant = first == name_at(1, 1);
  if ((repeats && (h.best_metric || h.keep_interval_duration)) ||
      (is_constant && h.num_checkpoints_to_keep > 1)) {
    throw ConfigError("would give a kept checkpoint's name to a later one; add {{batch}} to it");
  }
  if (repeats && detail::is_url(h.folder.value_or(""))) {
    throw ConfigError("needs {{batch}}, because an object store cannot replace a folder safely");
  }
}

}  // namespace

void CheckpointSaverHparams::describe_as(Schema& s, std::string_view prefix) {
  const auto key = [&](std::string_view name) { return fmt::format("{}{}", prefix, name); };
  s.field(key("folder"), folder,
          fmt::format("Where checkpoints go: a path, or an s3:// or gs:// URL. Unset: {}",
                      prefix.empty() ? "checkpoints in the run's folder" : "none are saved"));
  s.field(key("filename"), filename, "The name of each checkpoint's own folder");
  s.field(key("latest_filename"), latest_filename, "The name of the pointer at the newest");
  s.field("save_interval", save_interval,
          "How often to save, also as wall-clock time such as 30m; 0 for only at the end")
      .bare_unit(TimeUnit::epoch)
      .at_least(0);
  s.field(key("at_start"), at_start, "Also save before the first step");
  s.field(key("overwrite"), overwrite,
          "Start even if the folder holds other checkpoints, and replace those of the same names");
  s.field(key("weights_only"), weights_only, "Save the model alone, which cannot be resumed");
  s.field(key("ignore_keys"), ignore_keys, "Patterns of what to leave out, as in load_ignore_keys");
  s.field(key("snapshot_limit"), snapshot_limit,
          "Larger state is not copied, and training waits while it is written. Unset: half the "
          "free memory, or 0 with embedding tables");

  s.field(key("num_checkpoints_to_keep"), num_checkpoints_to_keep,
          "How many of the newest to keep; -1 for all")
      .at_least(-1);
  s.field(key("keep_interval_duration"), keep_interval_duration,
          "Also keep one for good this often, such as 12h")
      .bare_unit(TimeUnit::second)
      .at_least(0);
  s.field(key("best_metric"), best_metric,
          "Also save and keep the best by this metric: Accuracy, or LABEL/Accuracy");
  s.field(key("best_comp"), best_comp,
          "Which way is better. Unset: less for a loss, error, entropy or perplexity");

  const std::string_view uploads = "checkpoints go straight to the folder, which may be a URL";
  s.field(key("artifact_name"), artifact_name, "The name of an upload").no_effect(uploads);
  s.field(key("latest_artifact_name"), latest_artifact_name, "The name of the newest upload")
      .no_effect(uploads);
  s.field(key("metrics"), metrics, "Save the metrics' states")
      .no_effect("the latest scores are always saved");

  s.check(num_checkpoints_to_keep != 0, key("num_checkpoints_to_keep"),
          "would delete every checkpoint; use -1 to keep all");
  s.check(!keep_interval_duration || keep_interval_duration->unit == TimeUnit::second,
          key("keep_interval_duration"), "must be wall-clock time, such as 12h, 90m or 1h30m");
  s.check(best_metric || !best_comp, key("best_comp"),
          fmt::format("has nothing to compare; set {}", key("best_metric")));
  s.check(latest_filename != detail::best_pointer, key("latest_filename"),
          "is the name of the pointer at the best; choose another");
  s.check(key("folder"), [&] { fill_name(folder.value_or(""), {}); });
  s.check(key("filename"), [&] { check_filename(*this); });
  s.check(key("latest_filename"),
          [&] { check_plain(fill_name(latest_filename.value_or("latest"), {})); });
}

std::string CheckpointSaverHparams::best_label() const {
  constexpr std::string_view as_logged = "metrics/";
  const std::string metric = best_metric.value_or("");
  const size_t slash = metric.rfind('/');
  if (slash == std::string::npos) return "eval";
  const std::string label = metric.substr(0, slash);
  return label.starts_with(as_logged) ? label.substr(as_logged.size()) : label;
}

std::shared_ptr<Callback> CheckpointSaver::build(const Hparams& hparams,
                                                 const Callback::Context& context) {
  return std::make_shared<detail::Saver>(hparams, context);
}

}  // namespace composer
