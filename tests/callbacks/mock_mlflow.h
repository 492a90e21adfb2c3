#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tests/support/loopback_server.h>

namespace composer::test {

/// The part of MLflow's tracking server that the logger uses, with the limits that it documents.
class MockMlflow {
 public:
  using Json = nlohmann::json;
  static constexpr int working = 200;
  static constexpr int hanging = 0;

  struct Run {
    std::string name;
    std::string status = "RUNNING";
    std::map<std::string, std::string> params;
    std::map<std::string, std::string> tags;
    std::map<std::string, std::vector<int>> steps;
    std::map<std::string, Json> last_values;
  };
  struct Contents {
    std::vector<std::string> experiments;
    std::vector<Run> runs;
    std::map<std::string, std::string> artifacts;
    std::string last_head;
  };

  /// The status of every answer.
  std::atomic<int> condition = working;
  /// The status of answers to metrics, and to artifacts.
  std::atomic<int> metrics_condition = working;
  std::atomic<int> artifacts_condition = working;
  /// Creates the next run, but fails to say so.
  std::atomic<bool> loses_creation = false;
  std::atomic<const char*> artifact_root = "mlflow-artifacts:";

  const std::string& url() const { return server_.url(); }
  int requests() const { return server_.requests(); }
  Contents contents() const {
    const std::scoped_lock lock(mutex_);
    return contents_;
  }

 private:
  static std::string reply(int status, const Json& body = {{"message", "the mock says no"}}) {
    const std::string text = body.dump();
    return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", status,
                       text.size(), text);
  }
  static std::string ok(const Json& body = Json::object()) { return reply(working, body); }

  std::string answer(const LoopbackServer::Request& request) {
    if (const int status = condition; status != working) {
      return status == hanging ? "" : reply(status);
    }
    const std::scoped_lock lock(mutex_);
    contents_.last_head = request.head;
    const std::string& path = request.path;
    if (request.head.starts_with("PUT")) {
      if (artifacts_condition == working) contents_.artifacts[path] = request.body;
      return reply(artifacts_condition);
    }
    if (path.starts_with("/api/2.0/mlflow/experiments/get-by-name?")) {
      return contents_.experiments.empty() ? reply(404)
                                           : ok({{"experiment", {{"experiment_id", "7"}}}});
    }
    if (request.body.size() > 1'000'000) return reply(400);
    const Json body = Json::parse(request.body);
    if (path.ends_with("experiments/create")) {
      contents_.experiments.push_back(body.at("name"));
      return ok({{"experiment_id", "7"}});
    }
    if (path.ends_with("runs/search")) return search(body.at("filter"));
    if (path.ends_with("runs/create")) {
      log_batch(contents_.runs.emplace_back(Run{.name = body.at("run_name")}), body);
      return loses_creation.exchange(false) ? reply(504)
                                            : ok({{"run", describe(contents_.runs.size() - 1)}});
    }
    Run& run = contents_.runs.at(std::stoul(body.at("run_id").get<std::string>()));
    if (path.ends_with("runs/log-batch")) return log_batch(run, body);
    run.status = body.at("status");
    return ok();
  }

  std::string search(const std::string& filter) const {
    Json found = Json::object();
    for (size_t id = 0; id < contents_.runs.size(); ++id) {
      for (const auto& [key, value] : contents_.runs[id].tags) {
        if (filter == fmt::format("tags.`{}` = '{}'", key, value))
          found["runs"].push_back(describe(id));
      }
    }
    return ok(found);
  }

  Json describe(size_t id) const {
    const Run& run = contents_.runs[id];
    Json data;
    for (const auto& [key, value] : run.tags)
      data["tags"].push_back({{"key", key}, {"value", value}});
    for (const auto& [key, value] : run.params)
      data["params"].push_back({{"key", key}, {"value", value}});
    for (const auto& [key, steps] : run.steps)
      data["metrics"].push_back({{"key", key}, {"step", steps.back()}});
    const std::string artifacts = fmt::format("{}/7/{}/artifacts", artifact_root.load(), id);
    return {{"info", {{"run_id", std::to_string(id)}, {"artifact_uri", artifacts}}},
            {"data", data}};
  }

  std::string log_batch(Run& run, const Json& body) const {
    const Json metrics = body.value("metrics", Json::array());
    const Json params = body.value("params", Json::array());
    const Json tags = body.value("tags", Json::array());
    if (params.size() > 100 || tags.size() > 100 ||
        metrics.size() + params.size() + tags.size() > 1000) {
      return reply(400);
    }
    if (!metrics.empty() && metrics_condition != working) return reply(metrics_condition);
    for (const Json& param : params) {
      const std::string value = param.at("value");
      if (run.params.emplace(param.at("key"), value).first->second != value) return reply(400);
    }
    for (const Json& tag : tags) run.tags[tag.at("key")] = tag.at("value");
    for (const Json& metric : metrics) {
      run.steps[metric.at("key")].push_back(metric.at("step"));
      run.last_values[metric.at("key")] = metric.at("value");
    }
    return ok();
  }

  mutable std::mutex mutex_;
  Contents contents_;
  LoopbackServer server_ =
      LoopbackServer::with([this](const auto& request) { return answer(request); });
};

}  // namespace composer::test
