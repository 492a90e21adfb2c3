// The plugins that a profiler is made of.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/name_pattern.h>
#include <composer/hparams/plugin.h>

namespace composer {

/// Picks the batches that a Profiler records. All ranks must get the same answers.
class COMPOSER_API ProfilerSchedule {
 public:
  static constexpr std::string_view kind = "profiler_schedule";
  using Context = NoContext;

  virtual ~ProfilerSchedule() = default;
  virtual std::string_view name() const = 0;
  /// Whether to record the batch that follows this many in its epoch.
  virtual bool records(int64_t batches) const = 0;
};

struct COMPOSER_API CyclicScheduleHparams {
  int skip_first = 0;
  int wait = 0;
  int warmup = 1;
  int active = 4;
  int repeat = 1;

  void describe(Schema& s);
};

class COMPOSER_API CyclicSchedule
    : public Plugin<CyclicSchedule, ProfilerSchedule, CyclicScheduleHparams> {
 public:
  static constexpr PluginInfo info{"cyclic", "Waits and records by turns, in every epoch"};
  using Plugin::Plugin;

  bool records(int64_t batches) const override;
};

/// Says where a Profiler writes its trace. Only rank 0 asks it, once for each launch.
class COMPOSER_API TraceHandler {
 public:
  static constexpr std::string_view kind = "trace_handler";
  using Context = NoContext;

  virtual ~TraceHandler() = default;
  virtual std::string_view name() const = 0;
  /// The file to write the trace to, over whatever is there.
  virtual std::filesystem::path claim_file(const NameFields& fields,
                                           const std::filesystem::path& run_folder) const = 0;
};

struct COMPOSER_API JsonTraceHandlerHparams {
  std::optional<std::string> folder;
  std::string merged_trace_filename = "merged_trace.json";
  bool overwrite = false;
  std::string filename = "ep{epoch}-ba{batch}-rank{rank}.json";
  int64_t num_traces_to_keep = -1;
  std::optional<std::string> artifact_name;
  std::optional<std::string> merged_trace_artifact_name;
  std::optional<std::string> remote_file_name;
  std::optional<std::string> merged_trace_remote_file_name;

  void describe(Schema& s);
};

class COMPOSER_API JsonTraceHandler
    : public Plugin<JsonTraceHandler, TraceHandler, JsonTraceHandlerHparams> {
 public:
  static constexpr PluginInfo info{"json", "One file in Chrome's trace event format"};
  using Plugin::Plugin;

  std::filesystem::path claim_file(const NameFields& fields,
                                   const std::filesystem::path& run_folder) const override;
};

}  // namespace composer
