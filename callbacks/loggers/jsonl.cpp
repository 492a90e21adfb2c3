#include <composer/callbacks/loggers/jsonl.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string>

#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/base/files.h>

namespace composer {
namespace {

void append_key(std::string& text, const std::string& key) {
  const bool plain = std::ranges::all_of(
      key, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
  if (plain) {
    text.append(1, '"').append(key).append(1, '"');
  } else {
    text += nlohmann::json(key).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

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
    append_key(text, entry.key);
    if (const double value = entry.value.read(); std::isfinite(value)) {
      fmt::format_to(std::back_inserter(text), FMT_COMPILE(":{}"), value);
    } else {
      text += ":null";
    }
  }
  text += "}\n";
}

}  // namespace

JsonlLogger::JsonlLogger(const JsonlLoggerHparams& settings, const Context& context)
    : Plugin(settings), path_(settings.filename.value_or(context.run_folder / "metrics.jsonl")) {}

void JsonlLogger::on(Event event, State& /*state*/) {
  if (event == Event::fit_start) {
    open();
    fitting_ = true;
  }
  if (event == Event::fit_end) {
    flush();
    fitting_ = false;
  }
}

void JsonlLogger::write(const Record& record) {
  pending_.push_back(record);
  if (!fitting_ || std::ssize(pending_) >= hparams().flush_interval || since_flush_.seconds() > 1) {
    flush();
  }
}

void JsonlLogger::open() {
  if (file_.is_open()) return;
  create_folder(path_.parent_path());
  move_aside(path_);
  file_.open(path_, std::ios::binary | std::ios::app);
  if (!file_) throw DataError("cannot write {}: {}", path_.string(), system_reason());
}

void JsonlLogger::flush() {
  if (pending_.empty()) return;
  open();
  std::string text;
  for (const Record& record : pending_) append_line(text, record);
  pending_.clear();
  since_flush_.lap();
  if (!(file_ << text << std::flush)) {
    throw DataError("cannot write {}: {}", path_.string(), system_reason());
  }
}

}  // namespace composer
