#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <composer/callbacks/loggers/detail/mlflow/client.h>

namespace composer::detail {

struct MlflowDestination {
  std::string uri;
  HttpAccess access;
  std::string experiment;
  /// With `run_name`, it finds the run again.
  std::string run_id;
  std::string run_name;
  TextMap params;
  TextMap tags;
  /// Whether the steps that the server has already would only be repeated.
  bool skip_known_steps = false;
  /// How long metrics may wait for a request to fill.
  std::chrono::duration<double> gathering{};
  size_t most_metrics = 0;
};

/// Sends a run to the server from a thread of its own. No call but `close` waits for the network.
/// What cannot be sent yet is queued, and a full queue drops its oldest items.
class MlflowUploader {
 public:
  explicit MlflowUploader(MlflowDestination destination);
  ~MlflowUploader() { close({}, {}); }
  MlflowUploader(const MlflowUploader&) = delete;
  MlflowUploader& operator=(const MlflowUploader&) = delete;

  void add_metrics(std::vector<MlflowMetric> metrics);
  void add_png(std::string path, std::string png);
  void mark_running();
  /// Ends the gathering of the metrics that are queued.
  void hurry();

  /// Waits until all is sent, but no longer than `patience`. Without an `outcome`, a run that was
  /// found keeps its status, and a new one is FINISHED.
  void close(std::chrono::duration<double> patience, std::string outcome);

  /// Each kind of trouble is told once.
  std::vector<std::string> take_notices();

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;
  enum class Trouble : uint8_t { outage, refusal, overflow, images, unsent };
  struct Png {
    std::string path;
    std::string bytes;
  };

  void work();

  // These are called with the lock.
  void take_turn(Lock& lock);
  void back_off(Lock& lock, Clock::duration time);
  std::string wanted_status() const;
  bool has_work() const;
  bool out_of_time() const { return deadline_ && Clock::now() >= *deadline_; }
  void tell(Trouble trouble, std::string_view text);

  // These wait for the network, and run without the lock.
  void join_run();
  void send_metrics();
  void send_png();
  template <class Send>
  void unless_refused(const Send& send);

  const MlflowDestination destination_;

  // The thread's own. What it is sending stays here until the server has it.
  MlflowClient client_;
  std::optional<MlflowRun> run_;
  bool created_run_ = false;
  std::string sent_status_;
  std::vector<MlflowMetric> sending_metrics_;
  std::optional<Png> sending_png_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<MlflowMetric> metrics_;
  std::deque<Png> pngs_;
  size_t png_bytes_ = 0;
  std::string status_;
  bool hurried_ = false;
  /// Set by `close`.
  std::optional<Clock::time_point> deadline_;
  std::set<Trouble> told_;
  std::vector<std::string> notices_;

  std::thread thread_;
};

}  // namespace composer::detail
