#include <composer/callbacks/detail/trace_recorder.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include <pthread.h>
#include <unistd.h>

#include <composer/base/detail/machine.h>
#include <composer/callbacks/detail/flops.h>
#include <composer/callbacks/detail/gpu_timeline.h>
#include <composer/kernels/detail/streams.h>

namespace composer::detail {
namespace {

int64_t this_thread() {
  thread_local const int64_t id = ::gettid();
  return id;
}

std::string this_thread_name() {
  std::array<char, 16> name{};
  ::pthread_getname_np(::pthread_self(), name.data(), name.size());
  return name.data();
}

}  // namespace

/// Shared with the spans that are open, which may outlast the recorder on other threads.
struct TraceRecorder::Recording {
  const ProfilerHparams hparams;
  const c10::Device device;
  const int64_t room;

  std::mutex mutex;
  Trace trace;
  double tensor_bytes = -1;
  std::optional<GpuTimeline> gpu;

  /// Under the mutex.
  bool is_full() const { return trace.size() + (gpu ? gpu->size() : 0) >= room; }

  void add(GpuRange range) {
    const std::scoped_lock lock(mutex);
    if (!is_full()) gpu->add(std::move(range));
  }

  void add(TraceSpan span) {
    const std::scoped_lock lock(mutex);
    if (is_full()) return;
    if (!trace.thread_names.contains(span.thread)) {
      trace.thread_names[span.thread] = this_thread_name();
    }
    trace.spans.push_back(std::move(span));
  }

  void count(std::string name, Statistics values) {
    const std::scoped_lock lock(mutex);
    if (values.empty() || is_full()) return;
    trace.counters.push_back({std::move(name), trace_time(), std::move(values)});
  }

  void count_tensor_memory() {
    const Statistics statistics = allocator_statistics(device);
    const auto bytes = statistics.find("allocated_bytes.all.current");
    if (bytes == statistics.end()) return;
    std::unique_lock lock(mutex);
    if (std::exchange(tensor_bytes, bytes->second) == bytes->second) return;
    lock.unlock();
    count("tensors", {{"bytes", bytes->second}});
  }

  /// Reads at the start, at each interval and at the end.
  void sample_machine(const std::stop_token& stop) {
    const std::chrono::duration<double> interval(hparams.sys_prof_stats_thread_interval_seconds);
    SystemProbe probe;
    std::mutex sleep_mutex;
    std::unique_lock lock(sleep_mutex);
    std::condition_variable_any alarm;
    read(probe);
    do {
      alarm.wait_for(lock, stop, interval, [] { return false; });
      read(probe);
    } while (!stop.stop_requested());
  }

  void read(SystemProbe& probe) {
    if (const auto busy = hparams.sys_prof_cpu ? probe.cpu_percentage() : std::nullopt) {
      count("cpu", {{"percent", *busy}});
    }
    if (hparams.sys_prof_memory) {
      count("memory", {{"resident", resident_memory()}, {"available", available_memory()}});
    }
    if (hparams.sys_prof_disk) count("disk", probe.disk_traffic());
    if (hparams.sys_prof_net) count("network", probe.network());
  }
};

namespace {

using Recording = TraceRecorder::Recording;

// LibTorch's observers are plain functions, which can find their recording only here.
std::mutex current_mutex;
std::shared_ptr<Recording> current;

struct OpenSpan : at::ObserverContext {
  std::shared_ptr<Recording> recording;
  TraceSpan span;
  std::optional<DeviceInstant> gpu_start;
};

/// Whether this thread is inside an operator that is timed on the GPU, with all that it calls.
thread_local bool is_timing_operator = false;

bool is_on(c10::Device device, const c10::IValue& input) {
  if (input.isTensorList()) {
    return !input.toListRef().empty() && is_on(device, input.toListRef().front());
  }
  return input.isTensor() && input.toTensor().defined() && input.toTensor().device() == device;
}

/// Events are timed there too, since phases are found from them.
void start_on_gpu(const at::RecordFunction& call, OpenSpan& open) {
  const c10::Device device = open.recording->device;
  if (open.span.category != "event") {
    const auto is_there = [&](const c10::IValue& input) { return is_on(device, input); };
    if (is_timing_operator || !open.span.name.starts_with("aten::") ||
        std::ranges::none_of(call.inputs(), is_there)) {
      return;
    }
    is_timing_operator = true;
  }
  open.gpu_start.emplace(device);
}

void end_on_gpu(OpenSpan& open) {
  const c10::Device device = open.recording->device;
  const bool is_event = open.span.category == "event";
  if (!is_event) is_timing_operator = false;
  open.recording->add(GpuRange{is_event ? "event" : "gpu_op", open.span.name,
                               current_stream(device), std::move(*open.gpu_start),
                               DeviceInstant(device)});
}

TraceSpan name_span(const at::RecordFunction& call) {
  const std::string_view name = call.name();
  if (call.scope() != at::RecordScope::USER_SCOPE) return {"cpu_op", std::string(name)};
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return {"user_annotation", std::string(name)};
  return {std::string(name.substr(0, slash)), std::string(name.substr(slash + 1))};
}

std::unique_ptr<at::ObserverContext> open_span(const at::RecordFunction& call) {
  auto open = std::make_unique<OpenSpan>();
  {
    const std::scoped_lock lock(current_mutex);
    open->recording = current;
  }
  if (!open->recording) return nullptr;
  const ProfilerHparams& hparams = open->recording->hparams;
  TraceSpan& span = open->span = name_span(call);
  if (hparams.torch_prof_with_flops) span.flops = flops_of(call).forward;
  if (hparams.torch_prof_record_shapes) {
    for (const c10::IValue& input : call.inputs()) {
      const bool has_shape =
          input.isTensor() && input.toTensor().defined() && !input.toTensor().is_nested();
      span.shapes.push_back(has_shape ? input.toTensor().sizes().vec() : std::vector<int64_t>());
    }
  }
  span.thread = this_thread();
  span.start = trace_time();
  if (open->recording->gpu) start_on_gpu(call, *open);
  return open;
}

void close_span(const at::RecordFunction& /*call*/, at::ObserverContext* context) {
  if (context == nullptr) return;
  auto& open = static_cast<OpenSpan&>(*context);
  if (open.gpu_start) end_on_gpu(open);
  open.span.end = trace_time();
  open.recording->add(std::move(open.span));
  if (open.recording->hparams.torch_prof_profile_memory) open.recording->count_tensor_memory();
}

}  // namespace

TraceRecorder::TraceRecorder(const ProfilerHparams& hparams, c10::Device device, int64_t room)
    : recording_(new Recording{hparams, device, room}) {
  recording_->trace.thread_names[this_thread()] = "training";
  if (!device.is_cpu()) recording_->gpu.emplace(device);
  const std::scoped_lock lock(current_mutex);
  if (current) throw ConfigError("two profilers cannot record at once in a process; keep one");
  sampler_ = std::jthread(
      [recording = recording_](const std::stop_token& stop) { recording->sample_machine(stop); });
  handle_ =
      at::addGlobalCallback(at::RecordFunctionCallback(open_span, close_span)
                                .needsInputs(hparams.torch_prof_with_flops ||
                                             hparams.torch_prof_record_shapes || !device.is_cpu()));
  current = recording_;
}

TraceRecorder::~TraceRecorder() {
  at::removeCallback(handle_);
  const std::scoped_lock lock(current_mutex);
  current.reset();
}

bool TraceRecorder::is_full() const {
  const std::scoped_lock lock(recording_->mutex);
  return recording_->is_full();
}

Trace TraceRecorder::take() {
  sampler_ = {};
  const std::scoped_lock lock(recording_->mutex);
  if (recording_->gpu) recording_->gpu->move_to(recording_->trace);
  return std::exchange(recording_->trace, {});
}

}  // namespace composer::detail
