#include <composer/callbacks/loggers/console.h>

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/callbacks/loggers/detail/terminal.h>
#include <composer/callbacks/loggers/progress_bar.h>
#include <composer/core/state.h>
#include <composer/hparams/detail/flatten.h>

namespace composer {
namespace {

std::string config_lines(const State& state) {
  std::string lines = "[config]:\n";
  for (const auto& [key, value] : detail::flatten_yaml(state.config, "the run's config")) {
    lines += fmt::format("  {}: {}\n", detail::one_line(key), detail::one_line(value));
  }
  return lines;
}

}  // namespace

void ConsoleLoggerHparams::describe(Schema& s) {
  s.field("log_interval", log_interval, "How often to print per-batch values")
      .bare_unit(TimeUnit::epoch)
      .above(0);
  s.field("stream", stream, "Where to print");
  s.field("log_traces", log_traces, "Composer's report of which algorithms ran at each event")
      .no_effect("algorithms leave no traces in the log");
}

ConsoleLogger::ConsoleLogger(const ConsoleLoggerHparams& settings)
    : Plugin(settings), stream_(settings.stream == ConsoleStream::error ? stderr : stdout) {}

void ConsoleLogger::on(Event event, State& state) {
  if (event == Event::init) {
    prints_notices_ = std::ranges::count(state.loggers, ProgressBar::info.name, &Logger::name) == 0;
    for (const std::string& text : std::exchange(early_notices_, {})) notice(text);
    // Throws for iterations that have no length.
    if (hparams().log_interval.unit == TimeUnit::iteration) {
      state.timeline.resolve(hparams().log_interval);
    }
  } else if (event == Event::fit_start) {
    time_ = state.timestamp;
    print(config_lines(state));
  } else if (event == Event::batch_start) {
    timeline_ = state.timeline;
  }
}

void ConsoleLogger::write(const Record& record) {
  const Timestamp before = std::exchange(time_, record.time);
  for (const LogEntry& entry : record.entries) values_[entry.key] = entry.value;
  const bool only_per_batch = std::ranges::all_of(
      record.entries, [](const LogEntry& entry) { return entry.level == LogLevel::batch; });
  if (!only_per_batch || timeline_.interval_passed(hparams().log_interval, before, time_)) {
    print_values();
  }
}

void ConsoleLogger::between_steps(State& /*state*/, const Boundary& boundary) {
  if (boundary.last) print_values();
}

void ConsoleLogger::notice(std::string_view text) {
  if (!prints_notices_) {
    early_notices_.emplace_back(text);
  } else if (*prints_notices_) {
    print(fmt::format("note: {}\n", text));
  }
}

void ConsoleLogger::print_values() {
  if (values_.empty()) return;
  std::string lines = fmt::format("[epoch={}][batch={}]:\n", detail::epoch_of(time_), time_.batch);
  std::vector<LogValue*> unread;
  unread.reserve(values_.size());
  for (auto& [key, value] : values_) unread.push_back(&value);
  LogValue::fetch_together(unread);
  for (const auto& [key, value] : std::exchange(values_, {})) {
    lines += fmt::format("  {}: {:.10g}\n", detail::one_line(key), value.read());
  }
  print(lines);
}

void ConsoleLogger::print(std::string_view lines) const {
  // A progress bar may be on the line; it draws itself again.
  if (detail::is_terminal(stream_)) detail::put(stream_, detail::erase_line);
  detail::put(stream_, lines);
}

}  // namespace composer
