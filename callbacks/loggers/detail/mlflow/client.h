// MLflow's REST API, kept within the limits that it documents.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include <composer/base/error.h>
#include <composer/callbacks/loggers/detail/mlflow/http.h>

namespace composer::detail {

using TextMap = std::map<std::string, std::string>;

struct MlflowMetric {
  /// From `mlflow_key`.
  std::string key;
  double value = 0;
  int64_t unix_milliseconds = 0;
  int64_t step = 0;
};

/// A run as the server has it.
struct MlflowRun {
  std::string id;
  std::string artifact_uri;
  TextMap params;
  TextMap tags;
  /// The highest step of each metric.
  std::map<std::string, int64_t> last_steps;
};

/// A request that got no answer, or an unwelcome one.
class MlflowError : public Error {
 public:
  MlflowError(long status, std::string_view reason) : Error("{}", reason), status_(status) {}

  /// HTTP's, or 0 without an answer.
  long status() const { return status_; }

 private:
  long status_;
};

/// `name` if MLflow allows it as a key. If not, the nearest that it does, with a checksum that
/// keeps different names apart.
std::string mlflow_key(std::string_view name);

/// Keys and values as MLflow can hold them.
TextMap mlflow_params(const TextMap& params);
TextMap mlflow_tags(const TextMap& tags);

int64_t unix_milliseconds(std::chrono::system_clock::time_point date);

/// Each call throws MlflowError if it fails, and may be repeated unless it creates a run.
class MlflowClient {
 public:
  static constexpr size_t metrics_per_request = 1000;

  MlflowClient(std::string uri, HttpAccess access, std::function<bool()> cancelled);

  /// The id of the experiment, which is created if it is missing.
  std::string experiment(const std::string& name);

  /// The newest run that has both tags. The first is searched for, so it must be nearly unique.
  std::optional<MlflowRun> find_run(const std::string& experiment,
                                    const TextMap::value_type& rare_tag,
                                    const TextMap::value_type& other_tag);
  MlflowRun create_run(const std::string& experiment, const std::string& name, const TextMap& tags);

  void log_params(const MlflowRun& run, const TextMap& params);
  void set_tags(const MlflowRun& run, const TextMap& tags);
  /// At most `metrics_per_request`.
  void log_metrics(const MlflowRun& run, std::span<const MlflowMetric> metrics);
  /// RUNNING, or one that ends the run: FINISHED, FAILED or KILLED.
  void set_status(const MlflowRun& run, std::string_view status);

  /// Whether the server takes the run's artifacts itself, and not some store behind it.
  static bool serves_artifacts(const MlflowRun& run);
  void upload_png(const MlflowRun& run, std::string_view path, std::string_view png);

 private:
  std::string send(const HttpRequest& request);
  nlohmann::json post(std::string_view endpoint, const nlohmann::json& body);
  void log_pairs(const MlflowRun& run, const char* kind, const TextMap& pairs);

  std::string uri_;
  HttpClient http_;
};

}  // namespace composer::detail
