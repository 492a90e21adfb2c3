#include <composer/callbacks/profiler.h>

#include <utility>

#include <fmt/format.h>

#include <composer/callbacks/detail/trace_recorder.h>
#include <composer/checkpoint/detail/together.h>
#include <composer/core/state.h>

namespace composer {
namespace {

bool is_first(const State& state) { return state.process_group->rank() == 0; }

/// In nanoseconds. Each machine has a clock of its own, and they leave a barrier at about one time.
int64_t lag_behind_first_rank(ProcessGroup& group) {
  group.barrier();
  const int64_t now = detail::trace_time();
  const int64_t first = group.max(group.rank() == 0 ? now : 0);
  return group.placement().node_rank == 0 ? 0 : first - now;
}

}  // namespace

void detail::TorchTraceHparams::describe(Schema& s) {
  const auto inert = [&](const std::string& key, auto& member) {
    s.field("torch_prof_" + key, member, "For the files of PyTorch's profiler")
        .no_effect("operators go into the one trace, which trace_handlers names");
  };
  inert("folder", folder);
  inert("filename", filename);
  inert("artifact_name", artifact_name);
  inert("remote_file_name", remote_file_name);
  inert("memory_filename", memory_filename);
  inert("memory_remote_file_name", memory_remote_file_name);
  inert("overwrite", overwrite);
  inert("use_gzip", use_gzip);
  inert("num_traces_to_keep", num_traces_to_keep);
  s.field("torch_prof_with_stack", with_stack, "Record Python's call stacks")
      .no_effect("there is no Python here");
}

void ProfilerHparams::describe(Schema& s) {
  s.field("schedule", schedule, "Which batches to record. Unset: cyclic");
  s.field("trace_handlers", trace_handlers, "Where the trace goes. Unset: json");
  s.field("max_events", max_events, "Recording ends at this many events, of about 130 bytes each")
      .at_least(1);
  s.field("sys_prof_cpu", sys_prof_cpu, "Sample how busy the machine's CPUs are");
  s.field("sys_prof_memory", sys_prof_memory, "Sample resident and available memory");
  s.field("sys_prof_disk", sys_prof_disk, "Sample the bytes that the process reads and writes");
  s.field("sys_prof_net", sys_prof_net, "Sample the machine's network traffic");
  s.field("sys_prof_stats_thread_interval_seconds", sys_prof_stats_thread_interval_seconds,
          "The time between samples")
      .at_least(0.001)
      .at_most(3600);
  s.field("torch_prof_record_shapes", torch_prof_record_shapes,
          "Note the shapes of each operator's inputs");
  s.field("torch_prof_profile_memory", torch_prof_profile_memory,
          "Follow the bytes that tensors hold");
  s.field("torch_prof_with_flops", torch_prof_with_flops,
          "Note the FLOPs of matrix products and of forward convolutions");
  s.mixin(inert);
}

Profiler::Profiler(const ProfilerHparams& settings, const Context& context)
    : Plugin(settings),
      run_folder_(context.run_folder),
      schedule_(settings.schedule ? settings.schedule.build() : CyclicSchedule::make()),
      room_(settings.max_events) {
  for (const auto& handler : settings.trace_handlers) handlers_.push_back(handler.build());
  if (handlers_.empty()) handlers_.push_back(JsonTraceHandler::make());
}

Profiler::~Profiler() = default;

void Profiler::on(Event event, State& state) {
  if (event != Event::fit_start) return;
  if (!launch_) launch_ = state.timestamp;
  follow_schedule(state);
}

void Profiler::between_steps(State& state, const Boundary& boundary) {
  if (boundary.last) {
    stop_recording(state);
  } else {
    follow_schedule(state);
  }
}

void Profiler::close(State& state) {
  // The other ranks may be gone, so a stretch that was cut off has only rank 0's events.
  if (const auto recorder = std::exchange(recorder_, nullptr); recorder && is_first(state)) {
    detail::Trace trace = recorder->take();
    detail::add_phases(trace);
    write(state, {detail::trace_events(trace, 0)});
  }
  if (launch_ && files_.empty()) {
    state.notice(
        "the profiler's schedule picked no batch, so there is no trace; it counts within each "
        "epoch, so lower skip_first, wait and warmup");
  }
  for (const auto& file : std::exchange(files_, {})) {
    state.notice(fmt::format("the trace is {}; open it in Perfetto", file->path().string()));
  }
  launch_.reset();
  room_ = hparams().max_events;
}

void Profiler::follow_schedule(const State& state) {
  const Timestamp& now = state.timestamp;
  // A run that resumes inside an epoch counts from there, and so need not wait for the next.
  const int64_t first = now.epoch == launch_->epoch ? launch_->batch_in_epoch : 0;
  ProcessGroup& group = *state.process_group;
  if (!schedule_->records(now.batch_in_epoch - first) ||
      (recorder_ && group.any(recorder_->is_full()))) {
    stop_recording(state);
  } else if (const int64_t share = room_ / group.size(); !recorder_ && share > 0) {
    recorder_ = std::make_unique<detail::TraceRecorder>(hparams(), state.device, share);
  }
}

void Profiler::stop_recording(const State& state) {
  if (!recorder_) return;
  ProcessGroup& group = *state.process_group;
  detail::Trace trace = std::exchange(recorder_, nullptr)->take();
  room_ -= group.max(trace.size()) * group.size();
  if (room_ < group.size()) {
    state.notice(fmt::format("the profiler stops at {} events; raise max_events to record more",
                             hparams().max_events));
  }
  detail::add_phases(trace);
  detail::shift_times(trace, lag_behind_first_rank(group));
  const auto events = group.gather_text(detail::trace_events(trace, group.rank()));
  detail::on_first_rank(group, [&] { write(state, events); });
}

void Profiler::write(const State& state, const std::vector<std::string>& events) {
  while (files_.size() < handlers_.size()) {
    files_.push_back(std::make_unique<detail::TraceFile>(
        handlers_[files_.size()]->claim_file(state.name_fields(), run_folder_),
        state.process_group->size()));
  }
  for (const auto& file : files_) {
    for (const std::string& of_one_rank : events) file->append(of_one_rank);
  }
}

}  // namespace composer
