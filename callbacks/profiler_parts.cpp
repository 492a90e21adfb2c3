#include <composer/callbacks/profiler_parts.h>

#include <composer/callbacks/detail/output_path.h>

namespace composer {

void CyclicScheduleHparams::describe(Schema& s) {
  s.field("skip_first", skip_first, "Batches before an epoch's first cycle").at_least(0);
  s.field("wait", wait, "Batches that begin each cycle, unrecorded").at_least(0);
  s.field("warmup", warmup, "Batches that follow those, also unrecorded").at_least(0);
  s.field("active", active, "Batches that are then recorded").at_least(1);
  s.field("repeat", repeat, "Cycles in each epoch; 0 has no limit").at_least(0);
}

bool CyclicSchedule::records(int64_t batches) const {
  const auto [skip_first, wait, warmup, active, repeat] = hparams();
  const int64_t idle = int64_t{wait} + warmup;
  const int64_t cycle = idle + active;
  const int64_t position = batches - skip_first;
  return position >= 0 && (repeat == 0 || position / cycle < repeat) && position % cycle >= idle;
}

void JsonTraceHandlerHparams::describe(Schema& s) {
  detail::describe_folder(s, folder, "Where the trace goes. Unset: traces in the run's folder");
  s.field("merged_trace_filename", merged_trace_filename, "The trace's name, with placeholders");
  s.check(!merged_trace_filename.empty(), "merged_trace_filename", "is empty; name a file");
  s.check("merged_trace_filename", [this] { fill_name(merged_trace_filename, {}); });
  s.field("overwrite", overwrite, "Replace an earlier trace, which otherwise is renamed");

  constexpr std::string_view one_file = "all cycles go into merged_trace_filename";
  s.field("filename", filename, "The name of each cycle's file").no_effect(one_file);
  s.field("num_traces_to_keep", num_traces_to_keep, "The most files of cycles").no_effect(one_file);
  const auto upload = [&](std::string_view key, std::optional<std::string>& name) {
    s.field(key, name, "A name to upload under").no_effect("traces stay on this machine");
  };
  upload("artifact_name", artifact_name);
  upload("merged_trace_artifact_name", merged_trace_artifact_name);
  upload("remote_file_name", remote_file_name);
  upload("merged_trace_remote_file_name", merged_trace_remote_file_name);
}

std::filesystem::path JsonTraceHandler::claim_file(const NameFields& fields,
                                                   const std::filesystem::path& run_folder) const {
  std::filesystem::path path = detail::path_or(hparams().folder, fields, run_folder / "traces") /
                               fill_name(hparams().merged_trace_filename, fields);
  if (!hparams().overwrite) detail::move_aside(path);
  return path;
}

}  // namespace composer
