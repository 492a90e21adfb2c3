#include <composer/callbacks/loggers/jsonl.h>

#include <cmath>
#include <iterator>
#include <string>

#include <fmt/compile.h>

#include <composer/callbacks/detail/output_path.h>
#include <composer/callbacks/loggers/detail/jsonl_rewind.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/core/state.h>

namespace composer {
namespace {

void append_line(std::string& text, const Record& record) {
  const Timestamp& time = record.time;
  fmt::format_to(std::back_inserter(text),
                 FMT_COMPILE(R"({{"time/batch":{},"time/epoch":{},"time/sample":{},)"
                             R"("time/batch_in_epoch":{},"time/sample_in_epoch":{})"),
                 time.batch, time.epoch, time.sample, time.batch_in_epoch, time.sample_in_epoch);
  if (time.token > 0) {
    text += fmt::format(R"(,"time/token":{},"time/token_in_epoch":{})", time.token,
                        time.token_in_epoch);
  }
  for (const LogEntry& entry : record.entries) {
    text += ',';
    detail::append_quoted(text, entry.key);
    if (const double value = entry.value.read(); std::isfinite(value)) {
      fmt::format_to(std::back_inserter(text), FMT_COMPILE(":{}"), value);
    } else {
      text += ":null";
    }
  }
  text += "}\n";
}

}  // namespace

void JsonlLoggerHparams::describe(Schema& s) {
  s.field(
      "filename", filename,
      "The file, which may use {run_name} and {rank}. Unset: metrics.jsonl in the run's folder");
  detail::check_local(s, "filename", filename);
  s.field("flush_interval", flush_interval,
          "Lines to gather before writing; they are also written once a second")
      .at_least(1);
}

JsonlLogger::JsonlLogger(const JsonlLoggerHparams& settings, const Context& context)
    : Plugin(settings),
      path_(context.run_folder / "metrics.jsonl"),
      buffer_(settings.flush_interval) {}

void JsonlLogger::on(Event event, State& state) {
  if (event == Event::init) path_ = detail::path_or(hparams().filename, state.name_fields(), path_);
  autoresumed_ = state.start == Start::autoresumed;
  if (!buffer_.begins(event, state)) return;
  flush();
  open_after(state.timestamp.batch);
}

void JsonlLogger::write(const Record& record) {
  if (buffer_.add(record)) flush();
}

void JsonlLogger::between_steps(State& /*state*/, const Boundary& boundary) {
  if (buffer_.reach(boundary)) flush();
}

void JsonlLogger::flush() {
  const auto records = buffer_.take();
  if (records.empty()) return;
  if (!file_) open_after(records.front().time.batch);
  std::string text;
  for (const Record& record : records) append_line(text, record);
  file_->append(text);
}

void JsonlLogger::open_after(int64_t batch) {
  // Only an autoresumed run is sure to write again what is dropped.
  detail::rewind_jsonl(path_, batch, /*keep_old=*/!autoresumed_);
  file_.emplace(path_);
}

}  // namespace composer
