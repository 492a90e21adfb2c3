#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/callbacks/loggers/detail/mlflow/uploader.h>
#include <composer/callbacks/loggers/mlflow.h>
#include <composer/core/state.h>
#include <composer/hparams/detail/flatten.h>

namespace composer {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int records_per_reading = 100;
constexpr size_t longest_experiment_name = 500;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? detail::one_line(detail::trim(value)) : "";
}

std::string uri_from_environment() {
  std::string uri = variable("MLFLOW_TRACKING_URI");
  if (uri.empty()) {
    throw ConfigError("mlflow: no server is named; set tracking_uri or MLFLOW_TRACKING_URI");
  }
  try {
    detail::public_url(uri);
  } catch (const ConfigError& error) {
    throw ConfigError("mlflow: MLFLOW_TRACKING_URI {}", error.what());
  }
  return uri;
}

detail::HttpAccess access_from_environment() {
  const std::string insecure = detail::to_lower(variable("MLFLOW_TRACKING_INSECURE_TLS"));
  const char* password = std::getenv("MLFLOW_TRACKING_PASSWORD");
  return {.user = variable("MLFLOW_TRACKING_USERNAME"),
          .password = password != nullptr ? password : "",
          .token = variable("MLFLOW_TRACKING_TOKEN"),
          .ca_file = variable("MLFLOW_TRACKING_SERVER_CERT_PATH"),
          .client_certificate = variable("MLFLOW_TRACKING_CLIENT_CERT_PATH"),
          .verify_tls = insecure != "true" && insecure != "1"};
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& key) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return detail::matches_glob(pattern, key); });
}

detail::MlflowDestination destination_of(const MlflowLoggerHparams& hparams, std::string uri,
                                         const State& state) {
  const std::string experiment =
      hparams.experiment_name.value_or(variable("MLFLOW_EXPERIMENT_NAME"));
  detail::MlflowDestination destination{
      .uri = std::move(uri),
      .access = access_from_environment(),
      .experiment =
          experiment.empty() ? "composer" : detail::valid_utf8(experiment, longest_experiment_name),
      .run_id = state.run_id,
      .run_name = hparams.run_name.value_or(state.run_name),
      .skip_known_steps = state.start == Start::autoresumed,
      .gathering = Seconds(hparams.flush_interval),
      .most_metrics = static_cast<size_t>(hparams.max_queued_values)};
  for (const auto& [key, value] : detail::flatten_yaml(state.config, "the run's config")) {
    if (!matches_any(hparams.ignore_hyperparameters, key)) destination.params[key] = value;
  }
  for (const auto& [key, value] : detail::flatten_yaml(hparams.tags.json, "mlflow.tags")) {
    destination.tags[key] = value;
  }
  return destination;
}

}  // namespace

void MlflowLoggerHparams::describe(Schema& s) {
  s.field("tracking_uri", tracking_uri, "The server's HTTP address. Unset: MLFLOW_TRACKING_URI");
  s.check("tracking_uri", [&] {
    if (!tracking_uri) return;
    if (tracking_uri->find('@') != std::string::npos) {
      throw ConfigError(
          "holds credentials, which would be saved with the config; use MLFLOW_TRACKING_USERNAME "
          "and MLFLOW_TRACKING_PASSWORD");
    }
    detail::public_url(*tracking_uri);
  });
  s.field("experiment_name", experiment_name,
          "Created if it is missing. Unset: MLFLOW_EXPERIMENT_NAME, or composer");
  s.field("run_name", run_name, "The name in MLflow. Unset: the run's own");
  s.field("tags", tags, "Tags for the run");
  s.check("tags", [&] { detail::flatten_yaml(tags.json, "tags"); });
  s.field("ignore_metrics", ignore_metrics, "Shell patterns of the logged keys to leave out");
  s.field("ignore_hyperparameters", ignore_hyperparameters,
          "Shell patterns of the config's dotted keys to leave out");
  s.field("flush_interval", flush_interval, "Seconds for which values gather before they are sent")
      .at_least(0.01)
      .at_most(3600);
  s.field("close_timeout", close_timeout, "Seconds to wait for the server when the run ends")
      .at_least(0)
      .at_most(3600);
  s.field("max_queued_values", max_queued_values,
          "Values that may wait for the server, at about 100 bytes each")
      .at_least(1);
  s.field("rank_zero_only", rank_zero_only, "Only the first process logs")
      .no_effect("loggers run on rank 0 alone");

  s.unsupported("resume", "a resumed run always continues its MLflow run; remove it");
  s.unsupported("run_group", "write it as a tag: tags: {run_group: NAME}");
  s.unsupported("log_system_metrics", "add the callback system_metrics_monitor instead");
  s.unsupported("rename_metrics", "keys keep their names; remove it");
  s.unsupported("log_duplicated_metric_every_n_steps", "every value is sent; see log_interval");
  for (const char* key : {"synchronous", "logging_buffer_seconds"}) {
    s.unsupported(key, "values are always sent in the background; see flush_interval");
  }
  for (const char* key : {"model_registry_prefix", "model_registry_uri"}) {
    s.unsupported(key, "models are not registered; remove it");
  }
}

MlflowLogger::MlflowLogger(const MlflowLoggerHparams& settings)
    : Plugin(settings),
      uri_(settings.tracking_uri ? *settings.tracking_uri : uri_from_environment()),
      buffer_(records_per_reading) {}

MlflowLogger::~MlflowLogger() = default;

void MlflowLogger::on(Event event, State& state) {
  state_ = &state;
  // The last process may have ended before the server heard of it.
  if (event == Event::after_load && state.start == Start::autoresumed &&
      state.elapsed_fraction() >= 1) {
    uploader();
    outcome_ = "FINISHED";
  }
  if (event == Event::fit_end) fit_ended_ = true;
  if (buffer_.begins(event, state)) uploader().mark_running();
  // Only an error keeps a step from reaching its boundary.
  if (event == Event::fit_start || event == Event::before_dataloader) outcome_ = "FAILED";
}

void MlflowLogger::write(const Record& record) {
  if (buffer_.add(record)) hand_over();
}

void MlflowLogger::write_image(const Image& image, const Timestamp& time) {
  uploader().add_png(fmt::format("images/{}/{:09}.png", detail::mlflow_key(image.key), time.batch),
                     image.png);
}

void MlflowLogger::between_steps(State& state, const Boundary& boundary) {
  outcome_ = std::exchange(fit_ended_, false) ? "FINISHED" : "KILLED";
  if (buffer_.reach(boundary)) flush();
  for (const std::string& text : uploader().take_notices()) state.notice(text);
}

void MlflowLogger::flush() {
  hand_over();
  if (uploader_) uploader_->hurry();
}

void MlflowLogger::close(State& state) {
  hand_over();
  buffer_ = detail::RecordBuffer(records_per_reading);
  const auto closing = std::move(uploader_);
  if (!closing) return;
  closing->close(Seconds(hparams().close_timeout), std::exchange(outcome_, {}));
  for (const std::string& text : closing->take_notices()) state.notice(text);
}

detail::MlflowUploader& MlflowLogger::uploader() {
  if (!uploader_) {
    uploader_ = std::make_unique<detail::MlflowUploader>(destination_of(hparams(), uri_, *state_));
  }
  return *uploader_;
}

void MlflowLogger::hand_over() {
  std::vector<detail::MlflowMetric> metrics;
  for (const auto& record : buffer_.take()) {
    for (const LogEntry& entry : record.entries) {
      if (matches_any(hparams().ignore_metrics, entry.key)) continue;
      metrics.push_back({detail::mlflow_key(entry.key), entry.value.read(),
                         detail::unix_milliseconds(record.date), record.time.batch});
    }
  }
  if (!metrics.empty()) uploader().add_metrics(std::move(metrics));
}

}  // namespace composer
