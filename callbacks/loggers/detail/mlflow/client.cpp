#include <composer/callbacks/loggers/detail/mlflow/client.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <crc32c/crc32c.h>
#include <nlohmann/json.hpp>

#include <composer/callbacks/loggers/detail/log_text.h>

namespace composer::detail {
namespace {

using nlohmann::json;

constexpr size_t longest_key = 250;
constexpr size_t longest_param = 6000;
constexpr size_t longest_tag = 5000;
constexpr size_t pairs_per_request = 100;
/// Of the 1 MB that a request may have, with room for one more pair in which every byte is escaped.
constexpr size_t pair_bytes_per_request = 900'000;
constexpr size_t longest_reason = 300;
constexpr std::string_view proxied_artifacts = "mlflow-artifacts:/";

bool is_key_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-. /").find(c) != std::string_view::npos;
}

/// A key may become a file's name on the server, so it must be a relative path in its plain form.
bool is_plain_path(std::string_view key) {
  const std::string enclosed = fmt::format("/{}/", key);
  return !key.starts_with("..") &&
         std::ranges::none_of(std::array{"//", "/./", "/../"},
                              [&](auto part) { return enclosed.find(part) != std::string::npos; });
}

TextMap fitted(const TextMap& pairs, size_t longest_value) {
  TextMap result;
  for (const auto& [key, value] : pairs) result[mlflow_key(key)] = valid_utf8(value, longest_value);
  return result;
}

/// JSON has no such numbers; Protocol Buffers' mapping to it spells them as strings.
json number_or_name(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "Infinity" : "-Infinity";
}

json pair_of(const TextMap::value_type& pair) {
  return {{"key", pair.first}, {"value", pair.second}};
}

/// The server leaves out what is empty or zero.
json list_in(const json& owner, const char* name) { return owner.value(name, json::array()); }

/// Some servers write 64-bit integers as strings.
int64_t step_of(const json& metric) {
  const json step = metric.value("step", json(0));
  return (step.is_string() ? json::parse(step.get<std::string>()) : step).get<int64_t>();
}

MlflowRun parse_run(const json& found) {
  const json& info = found.at("info");
  MlflowRun run{.id = info.at("run_id"), .artifact_uri = info.value("artifact_uri", "")};
  const json data = found.value("data", json::object());
  for (const json& pair : list_in(data, "params")) {
    run.params[pair.at("key")] = pair.value("value", "");
  }
  for (const json& pair : list_in(data, "tags")) run.tags[pair.at("key")] = pair.value("value", "");
  for (const json& metric : list_in(data, "metrics")) {
    run.last_steps[metric.at("key")] = step_of(metric);
  }
  return run;
}

std::string reason_for(const HttpResponse& response) {
  if (response.status == 0) return response.body;
  std::string reason = fmt::format("HTTP status {}", response.status);
  const json body = json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (body.contains("message") && body["message"].is_string()) {
    reason += ": " + one_line(valid_utf8(body["message"].get<std::string>(), longest_reason));
  }
  if (response.status == 401 || response.status == 403) {
    reason += "; check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and its password";
  }
  return reason;
}

int64_t now() { return unix_milliseconds(std::chrono::system_clock::now()); }

}  // namespace

std::string mlflow_key(std::string_view name) {
  std::string key(name);
  std::ranges::replace_if(key, std::not_fn(is_key_character), '_');
  if (key == name && key.size() <= longest_key && is_plain_path(key)) return key;

  const std::string checksum = fmt::format("-{:08x}", crc32c::Crc32c(name.data(), name.size()));
  key = key.substr(0, longest_key - checksum.size()) + checksum;
  if (!is_plain_path(key)) {
    std::ranges::replace_if(key, [](char c) { return c == '/' || c == '.'; }, '_');
  }
  return key;
}

TextMap mlflow_params(const TextMap& params) { return fitted(params, longest_param); }
TextMap mlflow_tags(const TextMap& tags) { return fitted(tags, longest_tag); }

int64_t unix_milliseconds(std::chrono::system_clock::time_point date) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(date.time_since_epoch()).count();
}

MlflowClient::MlflowClient(std::string uri, HttpAccess access, std::function<bool()> cancelled)
    : uri_(std::move(uri)), http_(std::move(access), std::move(cancelled)) {
  while (uri_.ends_with('/')) uri_.pop_back();
}

std::string MlflowClient::experiment(const std::string& name) {
  const std::string url = fmt::format(
      "{}/api/2.0/mlflow/experiments/get-by-name?experiment_name={}", uri_, url_encoded(name));
  try {
    return json::parse(send({.method = "GET", .url = url})).at("experiment").at("experiment_id");
  } catch (const MlflowError& error) {
    if (error.status() != 404) throw;
  }
  return post("experiments/create", {{"name", name}}).at("experiment_id");
}

std::optional<MlflowRun> MlflowClient::find_run(const std::string& experiment,
                                                const TextMap::value_type& rare_tag,
                                                const TextMap::value_type& other_tag) {
  // The filter's language has no escapes, and a value may come from a checkpoint.
  std::string value = rare_tag.second;
  std::ranges::replace_if(value, std::not_fn(is_key_character), '_');
  const json found =
      post("runs/search", {{"experiment_ids", {experiment}},
                           {"filter", fmt::format("tags.`{}` = '{}'", rare_tag.first, value)},
                           {"order_by", {"attributes.start_time DESC"}}});
  for (const json& candidate : list_in(found, "runs")) {
    MlflowRun run = parse_run(candidate);
    if (run.tags[other_tag.first] == other_tag.second) return run;
  }
  return std::nullopt;
}

MlflowRun MlflowClient::create_run(const std::string& experiment, const std::string& name,
                                   const TextMap& tags) {
  json body{{"experiment_id", experiment},
            {"run_name", valid_utf8(name, longest_key)},
            {"start_time", now()}};
  for (const auto& tag : tags) body["tags"].push_back(pair_of(tag));
  return parse_run(post("runs/create", body).at("run"));
}

void MlflowClient::log_params(const MlflowRun& run, const TextMap& params) {
  log_pairs(run, "params", params);
}

void MlflowClient::set_tags(const MlflowRun& run, const TextMap& tags) {
  log_pairs(run, "tags", tags);
}

void MlflowClient::log_pairs(const MlflowRun& run, const char* kind, const TextMap& pairs) {
  for (auto pair = pairs.begin(); pair != pairs.end();) {
    json batch = json::array();
    for (size_t bytes = 0;
         pair != pairs.end() && batch.size() < pairs_per_request && bytes < pair_bytes_per_request;
         ++pair) {
      batch.push_back(pair_of(*pair));
      bytes += batch.back().dump().size();
    }
    post("runs/log-batch", {{"run_id", run.id}, {kind, batch}});
  }
}

void MlflowClient::log_metrics(const MlflowRun& run, std::span<const MlflowMetric> metrics) {
  if (metrics.empty()) return;
  json body{{"run_id", run.id}};
  for (const MlflowMetric& metric : metrics) {
    body["metrics"].push_back({{"key", metric.key},
                               {"value", number_or_name(metric.value)},
                               {"timestamp", metric.unix_milliseconds},
                               {"step", metric.step}});
  }
  post("runs/log-batch", body);
}

void MlflowClient::set_status(const MlflowRun& run, std::string_view status) {
  json body{{"run_id", run.id}, {"status", status}};
  if (status != "RUNNING") body["end_time"] = now();
  post("runs/update", body);
}

bool MlflowClient::serves_artifacts(const MlflowRun& run) {
  // A second slash would begin the name of another host.
  return run.artifact_uri.starts_with(proxied_artifacts) &&
         run.artifact_uri[proxied_artifacts.size()] != '/';
}

void MlflowClient::upload_png(const MlflowRun& run, std::string_view path, std::string_view png) {
  const std::string url = fmt::format(
      "{}/api/2.0/mlflow-artifacts/artifacts/{}/{}", uri_,
      url_encoded(run.artifact_uri.substr(proxied_artifacts.size())), url_encoded(path));
  send({.method = "PUT", .url = url, .content_type = "image/png", .body = png});
}

std::string MlflowClient::send(const HttpRequest& request) {
  HttpResponse response = http_.send(request);
  if (response.status / 100 != 2) throw MlflowError(response.status, reason_for(response));
  return std::move(response.body);
}

json MlflowClient::post(std::string_view endpoint, const json& body) {
  const std::string text = body.dump();
  return json::parse(
      send({.url = fmt::format("{}/api/2.0/mlflow/{}", uri_, endpoint), .body = text}));
}

}  // namespace composer::detail
