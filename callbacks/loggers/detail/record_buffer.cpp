#include <composer/callbacks/loggers/detail/record_buffer.h>

#include <algorithm>
#include <utility>

#include <composer/core/state.h>

namespace composer::detail {
namespace {

bool is_only_setup(const Record& record) {
  return std::ranges::all_of(record.entries,
                             [](const LogEntry& entry) { return entry.level == LogLevel::fit; });
}

}  // namespace

bool RecordBuffer::begins(Event event, const State& state) {
  if (event != Event::fit_start && event != Event::batch_start) return false;
  if (latest_batch_ && *latest_batch_ <= state.timestamp.batch) return false;
  latest_batch_ = state.timestamp.batch;
  return true;
}

bool RecordBuffer::add(const Record& record) {
  // A launch that finds its run finished, or cannot load it, must leave the logs as they are.
  if (!latest_batch_ && is_only_setup(record)) return false;
  latest_batch_ = record.time.batch;
  records_.push_back({record, std::chrono::system_clock::now()});
  return !stepping_ || std::ssize(records_) >= capacity_ || since_take_.seconds() > 1;
}

bool RecordBuffer::reach(const Boundary& boundary) {
  stepping_ = !boundary.last;
  return boundary.last;
}

std::vector<DatedRecord> RecordBuffer::take() {
  std::vector<LogValue*> values;
  for (Record& record : records_) {
    for (LogEntry& entry : record.entries) values.push_back(&entry.value);
  }
  LogValue::fetch_together(values);
  since_take_.lap();
  return std::exchange(records_, {});
}

}  // namespace composer::detail
