#include <composer/callbacks/detail/trace.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/core/event.h>

namespace composer::detail {
namespace {

struct Phase {
  std::string_view name;
  Event opening;
  Event closing;
  /// Whether it lies between the two events, and does not include them.
  bool between = false;
};

constexpr auto phases = std::to_array<Phase>({
    {"epoch", Event::epoch_start, Event::epoch_end},
    {"dataloader", Event::before_dataloader, Event::after_dataloader},
    {"batch", Event::batch_start, Event::batch_end},
    {"train_batch", Event::before_train_batch, Event::after_train_batch},
    {"forward", Event::before_forward, Event::after_forward},
    {"loss", Event::before_loss, Event::after_loss},
    {"backward", Event::before_backward, Event::after_backward},
    {"optimizer", Event::after_train_batch, Event::batch_end, /*between=*/true},
    {"eval", Event::eval_start, Event::eval_end},
    {"eval_batch", Event::eval_batch_start, Event::eval_batch_end},
    {"eval_forward", Event::eval_before_forward, Event::eval_after_forward},
});

constexpr std::string_view ending = "\n]}\n";

/// Real process ids may repeat among machines, and viewers take 0 for the kernel.
int process_of(int rank) { return rank + 1; }

/// Exact, so that spans that nest in nanoseconds still do.
std::string microseconds(int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string arguments_of(const TraceSpan& span) {
  std::vector<std::string> arguments;
  if (!span.shapes.empty()) arguments.push_back(fmt::format(R"("Input Dims":{})", span.shapes));
  if (span.flops > 0) arguments.push_back(fmt::format(R"("flops":{})", span.flops));
  return arguments.empty() ? "" : fmt::format(R"(,"args":{{{}}})", fmt::join(arguments, ","));
}

}  // namespace

void add_phases(Trace& trace) {
  std::vector<TraceSpan> found;
  for (const Phase& phase : phases) {
    std::map<int64_t, int64_t> start_by_thread;
    for (const TraceSpan& span : trace.spans) {
      if (span.category != "event") continue;
      if (span.name == name_of(phase.opening)) {
        start_by_thread[span.thread] = phase.between ? span.end : span.start;
      } else if (span.name == name_of(phase.closing) && start_by_thread.contains(span.thread)) {
        found.push_back({"phase", std::string(phase.name), span.thread,
                         start_by_thread.extract(span.thread).mapped(),
                         phase.between ? span.start : span.end});
      }
    }
  }
  std::ranges::move(found, std::back_inserter(trace.spans));
  std::ranges::sort(trace.spans, {},
                    [](const TraceSpan& span) { return std::pair(span.start, -span.end); });
}

void shift_times(Trace& trace, int64_t nanoseconds) {
  for (TraceSpan& span : trace.spans) {
    span.start += nanoseconds;
    span.end += nanoseconds;
  }
  for (TraceCounter& counter : trace.counters) counter.time += nanoseconds;
}

std::string trace_events(const Trace& trace, int rank) {
  std::string text;
  const auto add = [&](char type, const std::string& name, const std::string& rest) {
    text += ",\n";
    text += fmt::format(R"({{"ph":"{}","name":{},"pid":{},{}}})", type, json_string(name),
                        process_of(rank), rest);
  };
  for (const auto& [thread, name] : trace.thread_names) {
    add('M', "thread_name",
        fmt::format(R"("tid":{},"args":{{"name":{}}})", thread, json_string(name)));
  }
  for (const TraceSpan& span : trace.spans) {
    add('X', span.name,
        fmt::format(R"("tid":{},"cat":{},"ts":{},"dur":{}{})", span.thread,
                    json_string(span.category), microseconds(span.start),
                    microseconds(span.end - span.start), arguments_of(span)));
  }
  for (const auto& [name, time, values] : trace.counters) {
    add('C', name,
        fmt::format(R"("ts":{},"args":{})", microseconds(time), nlohmann::json(values).dump()));
  }
  return text;
}

TraceFile::TraceFile(std::filesystem::path path, int ranks) : path_(std::move(path)) {
  create_folder(path_.parent_path());
  file_.open(path_, std::ios::binary);
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (int rank = 0; rank < ranks; ++rank) {
    text += rank == 0 ? "\n" : ",\n";
    text +=
        fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"rank {}"}}}})",
                    process_of(rank), rank);
  }
  append(text);
}

void TraceFile::append(const std::string& events) {
  if (!file_ || !(file_ << events << ending << std::flush)) {
    throw DataError("cannot write {}: {}", path_.string(), system_reason());
  }
  // The next events replace the ending.
  file_.seekp(-std::ssize(ending), std::ios::cur);
}

}  // namespace composer::detail
