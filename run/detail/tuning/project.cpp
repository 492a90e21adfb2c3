#include <composer/run/detail/tuning/project.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <functional>

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>

#include <composer/base/machine.h>
#include <composer/hparams/dump.h>
#include <composer/run/detail/tuning/records.h>

namespace composer::detail {
namespace {

using nlohmann::json;

constexpr std::string_view journal_name = "trials.json";
constexpr std::string_view journal_format = "composer tuning 1";

std::string file_identity(const std::filesystem::path& file) {
  std::error_code ignored;
  return fmt::format("{} {}\n", file_size(file, ignored),
                     last_write_time(file, ignored).time_since_epoch().count());
}

/// The program, and the libraries that hold this code and LibTorch.
std::string build_identity(const std::string& program) {
  std::string text = file_identity(program);
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        const std::string name = std::filesystem::path(library->dlpi_name).filename();
        if (name.starts_with("libcomposer") || name.starts_with("libtorch")) {
          *static_cast<std::string*>(out) += file_identity(library->dlpi_name);
        }
        return 0;
      },
      &text);
  return text;
}

std::string machine_identity() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{} {} {}", host.data(), cpu_name(), available_cpus());
}

/// Of all that a trial's result, or the calibration, depends on.
std::string fingerprint(RunHparams run, const std::string& program) {
  TuningHparams& tuning = run.tuning;
  tuning = {.mode = tuning.mode,
            .profile_start_step = tuning.profile_start_step,
            .profile_end_step = tuning.profile_end_step,
            .dimensions = tuning.dimensions,
            .trial_timeout = tuning.trial_timeout,
            .real_data = tuning.real_data};
  // Relative paths in the run start from the current folder.
  const std::string text = dump(run) + std::filesystem::current_path().string() +
                           build_identity(program) + machine_identity();
  return fmt::format("{:016x}", std::hash<std::string>()(text));
}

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

/// Whether everything in it can be read back.
bool is_intact(const json& journal) {
  try {
    if (!journal.at("calibration").is_null()) journal.at("calibration").get<Calibration>();
    journal.at("results").get<std::map<std::string, TrialResult>>();
    return journal.at("seconds").is_number() && journal.at("finished").is_boolean();
  } catch (const json::exception&) {
    return false;
  }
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
  if (!old.is_object() || old["format"] != journal_.at("format") || !is_intact(old)) {
    make_room_for(path_ / journal_name);
  } else if (old["fingerprint"] != journal_.at("fingerprint")) {
    notice(fmt::format("the results in {} are of another run, build or machine; starting anew",
                       path_.string()));
  } else if (options.reuse_finished || old.at("finished") == false) {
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
  // A search that has found nothing is worth running again.
  if (!search.best) journal_["results"] = json::object();
  save(0);
}

void Project::publish(std::string_view name, const std::string& text) const {
  const std::filesystem::path file = path_ / name;
  std::error_code ignored;
  const bool is_same = !text.empty() && file_size(file, ignored) == text.size() &&
                       read_file(file, std::ssize(text)) == text;
  if (is_same) return;
  make_room_for(file);
  if (!text.empty()) write_file(file, text);
}

void Project::save(double more_seconds) {
  journal_["seconds"] = seconds_spent() + more_seconds;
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
