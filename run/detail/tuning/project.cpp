#include <composer/run/detail/tuning/project.h>

#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>

#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/run/detail/tuning/fingerprint.h>
#include <composer/run/detail/tuning/records.h>

namespace composer::detail {
namespace {

using nlohmann::json;

constexpr std::string_view journal_name = "trials.json";
constexpr std::string_view journal_format = "composer tuning 2";

json describe(const Trial& trial, const Testbed& testbed, int segments) {
  const Strategy& strategy = trial.strategy;
  return {{"name", trial.name},
          {"ranks", strategy.ranks()},
          {"threads", strategy.threads(testbed.cpus)},
          {"stage", strategy.stage()},
          {"recomputed_segments", strategy.recomputed_segments(segments)},
          {"microbatch_size", strategy.microbatch_size(testbed.batch_size)},
          {"predicted", trial.predicted ? json(*trial.predicted) : json()},
          {"result", trial.result ? json(*trial.result) : json()}};
}

json checksum_of(json journal) {
  journal.erase("checksum");
  return checksum_text(json_text(journal));
}

bool is_intact(const json& journal) {
  return journal.is_object() && journal.contains("checksum") &&
         journal.at("checksum") == checksum_of(journal) &&
         journal.value("format", json()) == json(journal_format);
}

}  // namespace

Project::Project(const RunHparams& run, const TuneOptions& options)
    : options_(options), path_(run.tuning.folder()) {
  create_folder(path_);
  locked_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (::flock(locked_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw DataError(
        "another search is writing to {}; stop it, or choose another tuning.project_dir",
        path_.string());
  }

  journal_ = {
      {"format", journal_format},  {"fingerprint", fingerprint(run, options.trial_command.front())},
      {"finished", false},         {"seconds", 0},
      {"results", json::object()}, {"calibration", nullptr}};
  json old = read_json(path_ / journal_name);
  if (!is_intact(old)) {
    make_room_for(path_ / journal_name);
  } else if (old["fingerprint"] != journal_.at("fingerprint")) {
    notice(fmt::format("the results in {} are of another run, build or machine; starting anew",
                       path_.string()));
  } else if (old.at("finished") == false || (options.reuse_finished && !old["best"].is_null())) {
    journal_ = std::move(old);
    notice(fmt::format("going on from the search in {}, which has run {} of its trials",
                       path_.string(), journal_.at("results").size()));
  }
}

std::optional<Calibration> Project::calibration() const {
  const json& saved = journal_.at("calibration");
  return saved.is_null() ? std::nullopt : std::optional(saved.get<Calibration>());
}

void Project::record(const Calibration& calibration, double seconds) {
  journal_["calibration"] = calibration;
  save(seconds);
}

std::optional<TrialResult> Project::result_of(const Trial& trial) const {
  const json& results = journal_.at("results");
  const auto found = results.find(trial.name);
  return found == results.end() ? std::nullopt : std::optional(found->get<TrialResult>());
}

void Project::record(const Trial& trial, double seconds) {
  journal_["results"][trial.name] = *trial.result;
  save(seconds);
}

void Project::finish(const TuningResult& search, const Testbed& testbed) {
  const int segments = journal_.at("calibration").at("segments");
  json& candidates = journal_["candidates"] = json::array();
  for (const auto* trials : {&search.trials, &search.untried}) {
    for (const Trial& trial : *trials) candidates.push_back(describe(trial, testbed, segments));
  }
  journal_["best"] = search.best ? json(search.best->name) : json();
  journal_["finished"] = true;
  save(0);
}

void Project::publish(std::string_view name, const std::string& text) const {
  const std::filesystem::path file = path_ / name;
  std::error_code ignored;
  if (file_size(file, ignored) == text.size() && read_file(file, std::ssize(text)) == text) return;
  make_room_for(file);
  write_file(file, text);
}

void Project::save(double more_seconds) {
  journal_["seconds"] = seconds_spent() + more_seconds;
  journal_["checksum"] = checksum_of(journal_);
  write_json(path_ / journal_name, journal_);
}

void Project::notice(const std::string& text) const {
  if (options_.on_notice) options_.on_notice(text);
}

void Project::make_room_for(const std::filesystem::path& file) const {
  if (const auto old = move_aside(file); !old.empty()) {
    notice(fmt::format("the earlier {} is now {}", file.string(), old.string()));
  }
}

}  // namespace composer::detail
