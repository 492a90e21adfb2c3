#include <composer/callbacks/system_metrics_monitor.h>

#include <string>

#include <composer/callbacks/detail/statistics.h>
#include <composer/core/state.h>

namespace composer {

SystemMetricsMonitor::SystemMetricsMonitor(const SystemMetricsMonitorHparams& settings)
    : Plugin(settings), probe_(std::make_unique<detail::SystemProbe>()) {}

SystemMetricsMonitor::~SystemMetricsMonitor() = default;

void SystemMetricsMonitor::on(Event event, State& state) {
  if (state.process_group->rank() > 0) return;
  if (event == Event::init && !state.device.is_cpu()) {
    state.notice(
        "system_metrics_monitor reads only the memory of the GPU; nvidia-smi shows the rest");
  }
  const bool starts_batch = event == Event::batch_start || event == Event::eval_batch_start ||
                            event == Event::predict_batch_start;
  if (!starts_batch) return;
  if (since_reading_ && since_reading_->seconds() < hparams().interval_seconds) return;
  since_reading_ = detail::Stopwatch();

  const auto log = [&](const std::string& prefix, const detail::Statistics& statistics) {
    for (const auto& [name, value] : statistics) state.log_sample(prefix + name, value);
  };
  if (const auto busy = probe_->cpu_percentage()) log("cpu_", {{"percentage", *busy}});
  log("cpu_memory_", probe_->memory());
  if (!state.device.is_cpu()) log("gpu_memory_", detail::gpu_memory_statistics(state.device));
  log("disk_memory_", detail::SystemProbe::disk_usage("."));
  log("network_", probe_->network());
}

}  // namespace composer
