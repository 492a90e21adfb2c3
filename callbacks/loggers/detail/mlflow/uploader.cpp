#include <composer/callbacks/loggers/detail/mlflow/uploader.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include <composer/callbacks/loggers/detail/log_text.h>

namespace composer::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto first_backoff = 100ms;
constexpr auto longest_backoff = 10'000ms;
constexpr auto closing_backoff = 250ms;
constexpr size_t most_png_bytes = 64 << 20;

/// Releases a lock for its own lifetime.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::unique_lock<std::mutex>& lock_;
};

/// Whether the request itself is at fault, so that sending it again cannot help.
bool is_bad_request(long status) { return status == 400 || status == 413 || status == 422; }

/// Whether the server is away or busy, whatever the request.
bool is_outage(long status) {
  return status == 0 || status == 408 || status == 429 || (status >= 502 && status <= 504);
}

}  // namespace

MlflowUploader::MlflowUploader(MlflowDestination destination)
    : destination_(std::move(destination)),
      client_(destination_.uri, destination_.access,
              [this] {
                const Lock lock(mutex_);
                return out_of_time();
              }),
      thread_([this] { work(); }) {}

void MlflowUploader::add_metrics(std::vector<MlflowMetric> metrics) {
  const Lock lock(mutex_);
  std::ranges::move(metrics, std::back_inserter(metrics_));
  if (metrics_.size() > destination_.most_metrics) {
    metrics_.erase(metrics_.begin(), metrics_.end() - destination_.most_metrics);
    tell(Trouble::overflow,
         "more values wait for the server than max_queued_values, so the oldest are dropped; raise "
         "it, or log_interval");
  }
  if (metrics_.size() >=
      std::min(MlflowClient::metrics_per_request, destination_.most_metrics / 2)) {
    hurried_ = true;
    changed_.notify_one();
  }
}

void MlflowUploader::add_png(std::string path, std::string png) {
  const Lock lock(mutex_);
  png_bytes_ += png.size();
  pngs_.push_back({std::move(path), std::move(png)});
  for (; png_bytes_ > most_png_bytes; pngs_.pop_front()) {
    png_bytes_ -= pngs_.front().bytes.size();
    tell(Trouble::images,
         "more than 64 MiB of images wait for the server, so the oldest are dropped");
  }
  changed_.notify_one();
}

void MlflowUploader::mark_running() {
  const Lock lock(mutex_);
  status_ = "RUNNING";
  hurried_ = true;
  changed_.notify_one();
}

void MlflowUploader::hurry() {
  const Lock lock(mutex_);
  hurried_ = true;
  changed_.notify_one();
}

void MlflowUploader::close(std::chrono::duration<double> patience, std::string outcome) {
  if (!thread_.joinable()) return;
  Lock lock(mutex_);
  status_ = std::move(outcome);
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(patience);
  changed_.notify_one();
  {
    const Unlocked unlocked(lock);
    thread_.join();
  }
  if (!has_work()) return;
  tell(Trouble::unsent,
       fmt::format("close_timeout has passed with {} values{} and {} images unsent",
                   metrics_.size() + sending_metrics_.size(),
                   wanted_status() != sent_status_ ? ", the run's status" : "",
                   pngs_.size() + (sending_png_ ? 1 : 0)));
}

std::vector<std::string> MlflowUploader::take_notices() {
  const Lock lock(mutex_);
  return std::exchange(notices_, {});
}

void MlflowUploader::work() {
  Lock lock(mutex_);
  for (auto backoff = first_backoff; !out_of_time() && (!deadline_ || has_work());) {
    try {
      take_turn(lock);
      backoff = first_backoff;
      changed_.wait_for(lock, destination_.gathering,
                        [&] { return hurried_ || !pngs_.empty() || deadline_; });
    } catch (const std::exception& error) {
      if (out_of_time()) return;
      const bool understood = dynamic_cast<const MlflowError*>(&error) != nullptr;
      tell(Trouble::outage,
           fmt::format("cannot log to {} ({}); training goes on, and values wait for the server",
                       public_url(destination_.uri),
                       understood ? error.what() : "its answer is not MLflow's"));
      back_off(lock, backoff);
      backoff = std::min(2 * backoff, longest_backoff);
    }
  }
}

void MlflowUploader::take_turn(Lock& lock) {
  if (!run_) {
    const Unlocked unlocked(lock);
    join_run();
  }
  if (sending_metrics_.empty()) {
    const auto end =
        metrics_.begin() + std::min(metrics_.size(), MlflowClient::metrics_per_request);
    sending_metrics_.assign(std::move_iterator(metrics_.begin()), std::move_iterator(end));
    metrics_.erase(metrics_.begin(), end);
  }
  hurried_ = !metrics_.empty();
  if (!sending_png_ && !pngs_.empty()) {
    sending_png_ = std::move(pngs_.front());
    pngs_.pop_front();
    png_bytes_ -= sending_png_->bytes.size();
  }
  const std::string status = wanted_status();

  // One of each, so that no backlog keeps the others waiting.
  const Unlocked unlocked(lock);
  send_metrics();
  send_png();
  if (status != sent_status_) unless_refused([&] { client_.set_status(*run_, status); });
  sent_status_ = status;
}

void MlflowUploader::back_off(Lock& lock, Clock::duration time) {
  if (deadline_) {
    changed_.wait_until(lock, std::min(*deadline_, Clock::now() + closing_backoff));
  } else {
    changed_.wait_for(lock, time, [&] { return deadline_.has_value(); });
  }
}

std::string MlflowUploader::wanted_status() const {
  return status_.empty() && deadline_ && created_run_ ? "FINISHED" : status_;
}

bool MlflowUploader::has_work() const {
  return !run_ || wanted_status() != sent_status_ || !metrics_.empty() ||
         !sending_metrics_.empty() || !pngs_.empty() || sending_png_;
}

void MlflowUploader::join_run() {
  const TextMap::value_type id{"composer.run_id", valid_utf8(destination_.run_id)};
  const TextMap::value_type name{"composer.run_name", valid_utf8(destination_.run_name, 250)};
  const std::string experiment = client_.experiment(destination_.experiment);
  // Also in a fresh run: an attempt to create it may have worked, and lost only its answer.
  std::optional<MlflowRun> run = client_.find_run(experiment, id, name);
  if (!run) {
    created_run_ = true;
    run = client_.create_run(experiment, name.second, {id, name});
  }

  TextMap tags = destination_.tags;
  TextMap params = mlflow_params(destination_.params);
  for (const auto& [key, old_value] : run->params) {
    // A param cannot be changed.
    const auto known = params.extract(key);
    if (known && known.mapped() != old_value) tags["resumed_with." + key] = known.mapped();
  }
  unless_refused([&] { client_.log_params(*run, params); });
  unless_refused([&] { client_.set_tags(*run, mlflow_tags(tags)); });
  run_ = std::move(run);
}

void MlflowUploader::send_metrics() {
  if (destination_.skip_known_steps) {
    std::erase_if(sending_metrics_, [&](const MlflowMetric& metric) {
      const auto known = run_->last_steps.find(metric.key);
      return known != run_->last_steps.end() && metric.step <= known->second;
    });
  }
  unless_refused([&] { client_.log_metrics(*run_, sending_metrics_); });
  sending_metrics_.clear();
}

void MlflowUploader::send_png() {
  if (!sending_png_) return;
  try {
    if (!MlflowClient::serves_artifacts(*run_)) {
      throw MlflowError(404,
                        "it does not serve this experiment's artifacts; see --serve-artifacts");
    }
    client_.upload_png(*run_, sending_png_->path, sending_png_->bytes);
  } catch (const MlflowError& error) {
    // A broken store of artifacts must not hold up the metrics.
    if (is_outage(error.status())) throw;
    const Lock lock(mutex_);
    tell(Trouble::images, fmt::format("the server takes no images ({})", error.what()));
  }
  sending_png_.reset();
}

template <class Send>
void MlflowUploader::unless_refused(const Send& send) {
  try {
    send();
  } catch (const MlflowError& error) {
    if (!is_bad_request(error.status())) throw;
    const Lock lock(mutex_);
    tell(Trouble::refusal,
         fmt::format("the server refused some values ({}); training goes on", error.what()));
  }
}

void MlflowUploader::tell(Trouble trouble, std::string_view text) {
  if (told_.insert(trouble).second) notices_.push_back(fmt::format("mlflow: {}", text));
}

}  // namespace composer::detail
