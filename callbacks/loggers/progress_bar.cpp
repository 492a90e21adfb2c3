#include <composer/callbacks/loggers/progress_bar.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <composer/callbacks/loggers/detail/terminal.h>
#include <composer/core/state.h>

namespace composer {
namespace {

using detail::erase_line;
using detail::put;

constexpr double terminal_update_seconds = 0.1;
constexpr double plain_update_seconds = 5;
/// Reading the loss leaves a GPU idle for a moment.
constexpr double gpu_update_seconds = 1;
constexpr int widest_bar = 30;

std::string format_clock(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string epoch_title(const State& state, int64_t epoch) {
  const Time& end = state.timeline.max_duration;
  return end.unit == TimeUnit::epoch ? fmt::format("epoch {}/{}", epoch, end.value)
                                     : fmt::format("epoch {}", epoch);
}

std::string score_line(const State& state) {
  std::string line = fmt::format("{} at batch {}", state.dataloader_label, state.timestamp.batch);
  for (const auto& [name, value] : state.eval_scores.at(state.dataloader_label)) {
    line += fmt::format("  {} {:.4f}", name, value);
  }
  return line;
}

}  // namespace

void ProgressBarHparams::describe_as(Schema& s, std::string_view stream_key) {
  s.field("progress_bar", progress_bar, "Show progress and evaluation scores");
  s.field("log_to_console", log_to_console,
          "Print logged values. Unset: only when progress_bar is false");
  s.field("console_log_level", console_log_level, "The finest values to print");
  s.field(stream_key, stream, "Where progress goes");
}

ProgressBar::ProgressBar(const ProgressBarHparams& settings)
    : Plugin(settings),
      stream_(settings.stream == ConsoleStream::error ? stderr : stdout),
      on_terminal_(detail::is_terminal(stream_)) {}

void ProgressBar::on(Event event, State& state) {
  if (event == Event::fit_start) {
    start_ = state.timestamp;
    since_start_.lap();
  } else if (event == Event::epoch_end && (hparams().progress_bar || prints(LogLevel::epoch))) {
    print_line(fmt::format("{} done  {}", epoch_title(state, state.timestamp.epoch),
                           training_status(state)));
  } else if (hparams().progress_bar) {
    draw(event, state);
  }
}

void ProgressBar::between_steps(State& /*state*/, const Boundary& boundary) {
  if (boundary.last) erase();
}

void ProgressBar::draw(Event event, const State& state) {
  if (event == Event::batch_end && update_is_due() &&
      (state.device.is_cpu() || since_update_.seconds() >= gpu_update_seconds)) {
    show(epoch_title(state, state.timestamp.epoch + 1), state.elapsed_fraction(),
         training_status(state));
  } else if (event == Event::eval_batch_end && update_is_due()) {
    const auto done = static_cast<double>(state.eval_timestamp.batch);
    const auto& length = state.dataloader_length;
    show(state.dataloader_label, length ? std::optional(done / *length) : std::nullopt, "");
  } else if (event == Event::eval_end) {
    print_line(score_line(state));
  } else if (event == Event::fit_end) {
    erase();
  }
}

bool ProgressBar::prints(LogLevel level) const {
  return hparams().log_to_console.value_or(!hparams().progress_bar) &&
         level <= hparams().console_log_level;
}

bool ProgressBar::update_is_due() const {
  return since_update_.seconds() >= (on_terminal_ ? terminal_update_seconds : plain_update_seconds);
}

std::string ProgressBar::training_status(const State& state) const {
  const Timestamp& now = state.timestamp;
  std::string status =
      fmt::format("batch {}  loss {:.4f}  {:.0f} samples/s", now.batch, state.loss.read(),
                  (now.sample - start_.sample) / (now.total_seconds - start_.total_seconds));
  const double fraction = state.elapsed_fraction();
  const double gained = fraction - state.timeline.elapsed_fraction(start_);
  if (gained > 0 && fraction < 1) {
    status +=
        fmt::format("  {} left", format_clock(since_start_.seconds() * (1 - fraction) / gained));
  }
  return status;
}

void ProgressBar::show(const std::string& title, std::optional<double> fraction,
                       const std::string& details) {
  since_update_.lap();
  const std::string rest =
      fraction ? fmt::format("{:3.0f}%  {}", *fraction * 100, details) : details;
  std::string line = fmt::format("{} {}", title, rest);
  if (!on_terminal_) {
    print_line(line);
    return;
  }
  // A line that wraps could not be drawn over.
  const int columns = detail::width_of(stream_) - 1;
  const int room = std::min<int>(widest_bar, columns - std::ssize(line) - 3);
  if (fraction && room > 4) {
    const auto filled = static_cast<size_t>(*fraction * room);
    line = fmt::format("{} [{:<{}}] {}", title, std::string(filled, '='), room, rest);
  }
  put(stream_, fmt::format("{}{:.{}}", erase_line, line, columns));
  drawn_ = true;
}

void ProgressBar::write(const Record& record) {
  std::vector<LogEntry> entries;
  std::ranges::copy_if(record.entries, std::back_inserter(entries),
                       [&](const LogEntry& entry) { return prints(entry.level); });
  std::vector<LogValue*> unread;
  unread.reserve(entries.size());
  for (LogEntry& entry : entries) unread.push_back(&entry.value);
  LogValue::fetch_together(unread);
  std::string values;
  for (const LogEntry& entry : entries) {
    values += fmt::format("  {} {:.10g}", entry.key, entry.value.read());
  }
  if (!values.empty()) print_line(fmt::format("batch {}{}", record.time.batch, values));
}

void ProgressBar::notice(std::string_view text) { print_line(fmt::format("note: {}", text)); }

void ProgressBar::print_line(std::string_view line) {
  erase();
  put(stream_, fmt::format("{}\n", line));
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) put(stream_, erase_line);
}

}  // namespace composer
