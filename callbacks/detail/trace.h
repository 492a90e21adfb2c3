#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include <composer/callbacks/detail/statistics.h>

namespace composer::detail {

/// Nanoseconds of the steady clock, as all times of a trace are.
inline int64_t trace_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct TraceSpan {
  std::string category;
  std::string name;
  int64_t thread = 0;
  int64_t start = 0;
  int64_t end = 0;
  /// Of each input, if they were asked for.
  std::vector<std::vector<int64_t>> shapes;
  double flops = 0;
};

struct TraceCounter {
  std::string name;
  int64_t time = 0;
  Statistics values;
};

struct Trace {
  std::vector<TraceSpan> spans;
  std::vector<TraceCounter> counters;
  std::map<int64_t, std::string> thread_names;

  int64_t size() const { return std::ssize(spans) + std::ssize(counters); }
};

/// Adds a span such as `forward` around each pair of events, and sorts parents before children.
void add_phases(Trace& trace);

/// Moves the trace to a clock that is this many nanoseconds ahead.
void shift_times(Trace& trace, int64_t nanoseconds);

/// What a TraceFile takes. Each rank shows as a process.
std::string trace_events(const Trace& trace, int rank);

/// A file in Chrome's trace event format, which is complete JSON after each `append`.
class TraceFile {
 public:
  /// Replaces any file of that name. Both throw DataError.
  TraceFile(std::filesystem::path path, int ranks);
  void append(const std::string& events);

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace composer::detail
