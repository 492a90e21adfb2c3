#include <composer/run/detail/tuning/trial_folder.h>

#include <chrono>
#include <utility>

#include <composer/distributed/detail/launcher.h>
#include <composer/hparams/dump.h>
#include <composer/run/detail/tuning/records.h>

namespace composer::detail {
namespace {

using namespace trial_protocol;

constexpr std::string_view result_file = "result.json";
constexpr std::string_view out_log = "stdout.log";
constexpr std::string_view err_log = "stderr.log";

std::filesystem::path log_of(std::string_view log, int rank) {
  return fmt::format("{}{}", log, rank);
}

/// The names that Paddle's tuner gives.
nlohmann::json error_type(TrialStatus status) {
  switch (status) {
    case TrialStatus::completed:
      return nullptr;
    case TrialStatus::out_of_memory:
      return "ResourceExhaustedError";
    case TrialStatus::timed_out:
      return "TimeoutError";
    case TrialStatus::failed:
    case TrialStatus::invalid:
      break;
  }
  return "FatalError";
}

TrialStatus status_of(const RankFailure& failure) {
  if (failure.status == out_of_memory_status) return TrialStatus::out_of_memory;
  return failure.status == bad_config_status ? TrialStatus::invalid : TrialStatus::failed;
}

}  // namespace

TrialFolder::TrialFolder(std::filesystem::path path, bool keep)
    : path_(std::move(path)), keep_(keep) {
  clear();
}

TrialFolder::~TrialFolder() {
  if (!keep_) clear();
}

void TrialFolder::clear() const {
  std::error_code ignored;
  for (const std::string_view name : {run_file, task_file, answer_file, result_file}) {
    remove(path_ / name, ignored);
  }
  for (const std::string_view log : {out_log, err_log}) {
    for (int rank = 0; remove(path_ / log_of(log, rank), ignored);) ++rank;
  }
  // This fails, as it should, unless the folder is empty.
  if (is_directory(symlink_status(path_, ignored))) remove(path_, ignored);
}

TrialFolder::Outcome TrialFolder::run(std::vector<std::string> command, const RunHparams& run,
                                      const nlohmann::json& task) const {
  write_file(path_ / run_file, dump(run));
  write_json(path_ / task_file, task);
  command.push_back(absolute(path_));
  RankProcesses ranks({.command = std::move(command),
                       .topology = {.nproc = run.nproc.value_or(1)},
                       .output = [this](const Placement& place) {
                         return RankOutput{path_ / log_of(out_log, place.rank),
                                           path_ / log_of(err_log, place.rank)};
                       }});
  const double timeout = run.tuning.trial_timeout;
  const auto [failure, timed_out] = ranks.wait(std::chrono::duration<double>(timeout));

  if (timed_out) {
    return {{.status = TrialStatus::timed_out,
             .error = fmt::format("it took over {} s; raise tuning.trial_timeout", timeout)}};
  }
  if (failure) return {{.status = status_of(*failure), .error = failure->message}, failure->status};
  Outcome outcome{.answer = read_json(path_ / answer_file)};
  if (outcome.answer.is_null()) {
    outcome.result = {.status = TrialStatus::failed, .error = "it ended without a result"};
  }
  return outcome;
}

void TrialFolder::record(const TrialResult& result) const {
  nlohmann::json json = result;
  json["Throughput"] = result.score();
  json["ErrorType"] = error_type(result.status);
  write_json(path_ / result_file, json);
}

}  // namespace composer::detail
