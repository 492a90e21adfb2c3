#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/profiler_parts.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

namespace detail {

class TraceFile;
class TraceRecorder;

/// Composer's keys for the separate files of PyTorch's profiler. They have no effect.
struct COMPOSER_API TorchTraceHparams {
  std::string folder = "{run_name}/torch_traces";
  std::string filename = "rank{rank}.{batch}.pt.trace.json";
  std::optional<std::string> artifact_name;
  std::optional<std::string> remote_file_name;
  std::optional<std::string> memory_filename;
  std::optional<std::string> memory_remote_file_name;
  bool overwrite = false;
  bool use_gzip = false;
  bool with_stack = false;
  int64_t num_traces_to_keep = -1;

  void describe(Schema& s);
};

}  // namespace detail

struct COMPOSER_API ProfilerHparams {
  Choice<ProfilerSchedule> schedule;
  std::vector<Choice<TraceHandler>> trace_handlers;
  int64_t max_events = 1'000'000;
  bool sys_prof_cpu = true;
  bool sys_prof_memory = false;
  bool sys_prof_disk = false;
  bool sys_prof_net = false;
  double sys_prof_stats_thread_interval_seconds = 0.5;
  bool torch_prof_record_shapes = false;
  bool torch_prof_profile_memory = true;
  bool torch_prof_with_flops = true;
  detail::TorchTraceHparams inert;

  void describe(Schema& s);
};

/// Records whole steps, each with the evaluation and logging that follow its batch, on all threads
/// of the process. The trace is complete on disk after each stretch of recorded steps.
///
/// Every rank records, and rank 0 writes them all into one trace.
class COMPOSER_API Profiler : public Plugin<Profiler, Callback, ProfilerHparams> {
 public:
  static constexpr PluginInfo info{
      "profiler", "Writes a Chrome trace of events, plugins, the loader and operators"};
  explicit Profiler(const ProfilerHparams& settings = {}, const Context& context = {});
  ~Profiler() override;

  void on(Event event, State& state) override;
  bool capturable(const State& /*state*/) const override { return !recorder_; }
  void between_steps(State& state, const Boundary& boundary) override;
  void close(State& state) override;

 private:
  void follow_schedule(const State& state);
  void stop_recording(const State& state);
  void write(const State& state, const std::vector<std::string>& events);

  std::filesystem::path run_folder_;
  std::shared_ptr<ProfilerSchedule> schedule_;
  std::vector<std::shared_ptr<TraceHandler>> handlers_;

  /// Where this launch began to train.
  std::optional<Timestamp> launch_;
  /// For the events of all ranks.
  int64_t room_;
  std::unique_ptr<detail::TraceRecorder> recorder_;
  std::vector<std::unique_ptr<detail::TraceFile>> files_;
};

}  // namespace composer
