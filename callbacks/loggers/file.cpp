#include <composer/callbacks/loggers/file.h>

#include <fstream>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/base/name_pattern.h>
#include <composer/callbacks/detail/output_path.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/core/state.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

/// Each epoch's line has the loss of its last batch, when no line of that batch would.
LogLevel level_in_file(const LogEntry& entry, const Timestamp& time, LogLevel finest) {
  const bool ends_epoch = time.batch_in_epoch == 0 && entry.key.starts_with("loss/train/");
  return ends_epoch && finest == LogLevel::epoch ? LogLevel::epoch : entry.level;
}

bool ends_inside_line(const fs::path& path) {
  if (!detail::is_plain_file(path)) return false;
  std::ifstream file(path, std::ios::binary);
  return file.seekg(-1, std::ios::end) && file.get() != '\n';
}

void empty_file(const fs::path& path) {
  if (!detail::is_plain_file(path)) return;
  std::error_code error;
  fs::resize_file(path, 0, error);
  if (error) throw DataError("cannot overwrite {}: {}", path.string(), error.message());
}

}  // namespace

void FileLoggerHparams::describe(Schema& s) {
  s.field("filename", filename,
          "The file, which may use {run_name} and {rank}. Unset: logs-rank{rank}.txt in the run's "
          "folder");
  s.check(!filename || !filename->empty(), "filename", "is empty; name a file, or remove it");
  detail::check_local(s, "filename", filename);
  s.field("log_level", log_level, "The finest values to write");
  s.field("log_interval", log_interval,
          "Write every this many batches or epochs, whichever log_level names")
      .at_least(1);
  s.check(log_level != LogLevel::fit || log_interval == 1, "log_interval",
          "counts batches or epochs; set log_level to one of them");
  s.field("flush_interval", flush_interval,
          "Batches to gather before writing; they are also written once a second")
      .at_least(1);
  s.field("overwrite", overwrite, "A fresh run replaces an existing file, and does not rename it");

  constexpr std::string_view no_capture =
      "the file has composer's values and notices; redirect the stream in the shell for the rest";
  s.field("capture_stdout", capture_stdout, "Composer's copy of Python's standard output")
      .no_effect(no_capture);
  s.field("capture_stderr", capture_stderr, "Composer's copy of Python's standard error")
      .no_effect(no_capture);
  s.field("buffer_size", buffer_size, "The buffering of Python's file object")
      .no_effect("flush_interval says when lines are written");
  s.unsupported("artifact_name", "logs are not uploaded; remove it");
}

FileLogger::FileLogger(const FileLoggerHparams& settings, const Context& context)
    : Plugin(settings), run_folder_(context.run_folder), buffer_(settings.flush_interval) {}

void FileLogger::on(Event event, State& state) {
  batch_ = state.timestamp.batch;
  if (event == Event::init) {
    const NameFields fields = state.name_fields();
    path_ = detail::path_or(hparams().filename, fields,
                            run_folder_ / fill_name("logs-rank{rank}.txt", fields));
  }
  if (buffer_.begins(event, state)) begin(state);
}

void FileLogger::begin(const State& state) {
  if (state.timestamp.batch > 0) {
    notice("training resumes here; any later batches above will be done again");
  } else if (!file_ && hparams().overwrite) {
    empty_file(path_);
  } else if (!file_) {
    detail::move_aside(path_);
  }
  open();
  flush();
}

void FileLogger::write(const Record& record) {
  if (buffer_.add(record)) flush();
}

void FileLogger::between_steps(State& /*state*/, const Boundary& boundary) {
  if (buffer_.reach(boundary)) flush();
}

void FileLogger::remark(std::string_view kind, std::string_view text) {
  const auto line = fmt::format("[{}][batch={}]: {}\n", kind, batch_, detail::one_line(text));
  try {
    format_records();
    lines_ += line;
    flush();
    // NOLINTNEXTLINE(bugprone-empty-catch)
  } catch (const DataError&) {
    // The remark may be about this very failure. If not, the next flush reports it.
  }
}

void FileLogger::flush() {
  format_records();
  if (file_ && !lines_.empty()) file_->append(std::exchange(lines_, {}));
}

void FileLogger::open() {
  if (file_) return;
  if (ends_inside_line(path_)) lines_.insert(0, "\n");
  file_.emplace(path_);
}

bool FileLogger::is_due(LogLevel level, const Timestamp& time) const {
  if (level != hparams().log_level) return level < hparams().log_level;
  const int64_t count = level == LogLevel::batch ? time.batch : detail::epoch_of(time);
  return count % hparams().log_interval == 0;
}

void FileLogger::format_records() {
  for (const Record& record : buffer_.take()) {
    open();
    for (const auto& [level, label] : {std::pair{LogLevel::fit, "FIT"},
                                       {LogLevel::batch, "BATCH"},
                                       {LogLevel::epoch, "EPOCH"}}) {
      if (!is_due(level, record.time)) continue;
      std::string values;
      for (const LogEntry& entry : record.entries) {
        if (level_in_file(entry, record.time, hparams().log_level) != level) continue;
        if (!values.empty()) values += ", ";
        detail::append_quoted(values, entry.key);
        values += fmt::format(": {:.10g}", entry.value.read());
      }
      if (values.empty()) continue;
      lines_ += fmt::format("[{}][batch={}]: {{{}}}\n", label, record.time.batch, values);
    }
  }
}

}  // namespace composer
