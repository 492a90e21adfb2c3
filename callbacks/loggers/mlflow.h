#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {
namespace detail {
class MlflowUploader;
}

struct COMPOSER_API MlflowLoggerHparams {
  std::optional<std::string> tracking_uri;
  std::optional<std::string> experiment_name;
  std::optional<std::string> run_name;
  FreeMap tags;
  std::vector<std::string> ignore_metrics;
  std::vector<std::string> ignore_hyperparameters;
  double flush_interval = 10;
  double close_timeout = 10;
  int64_t max_queued_values = 500'000;
  bool rank_zero_only = true;

  void describe(Schema& s);
};

/// Talks to the server from a thread of its own, so that no outage stops or stalls training.
/// Credentials come from MLflow's environment variables.
class COMPOSER_API MlflowLogger : public Plugin<MlflowLogger, Logger, MlflowLoggerHparams> {
 public:
  static constexpr PluginInfo info{"mlflow",
                                   "Sends values, images and hparams to an MLflow server"};
  /// Throws ConfigError if no server is named, but does not contact it.
  explicit MlflowLogger(const MlflowLoggerHparams& settings = {});
  ~MlflowLogger() override;

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void write_image(const Image& image, const Timestamp& time) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void flush() override;
  void close(State& state) override;

 private:
  /// Starts at the first need, so that a launch with nothing to log contacts nobody.
  detail::MlflowUploader& uploader();
  void hand_over();

  std::string uri_;
  const State* state_ = nullptr;
  std::unique_ptr<detail::MlflowUploader> uploader_;
  detail::RecordBuffer buffer_;
  /// What the run's status would be if it were closed now. Empty if it has not trained.
  std::string outcome_;
  bool fit_ended_ = false;
};

}  // namespace composer
