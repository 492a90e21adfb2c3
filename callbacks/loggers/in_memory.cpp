#include <composer/callbacks/loggers/in_memory.h>

namespace composer {

void InMemoryLogger::write(const Record& record) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, value, level, is_sample] : record.entries) {
    if (level <= hparams().log_level) histories_[key].push_back({record.time, value});
  }
}

void InMemoryLogger::notice(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  notices_.emplace_back(text);
}

std::vector<std::string> InMemoryLogger::keys() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> keys;
  keys.reserve(histories_.size());
  for (const auto& [key, points] : histories_) keys.push_back(key);
  return keys;
}

std::vector<InMemoryLogger::Point> InMemoryLogger::history(std::string_view key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = histories_.find(key);
  return found == histories_.end() ? std::vector<Point>() : found->second;
}

std::optional<InMemoryLogger::Point> InMemoryLogger::latest(std::string_view key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = histories_.find(key);
  return found == histories_.end() ? std::nullopt : std::optional(found->second.back());
}

std::vector<double> InMemoryLogger::values(std::string_view key) const {
  std::vector<Point> points = history(key);
  std::vector<LogValue*> unread;
  unread.reserve(points.size());
  for (Point& point : points) unread.push_back(&point.value);
  LogValue::fetch_together(unread);
  std::vector<double> values;
  values.reserve(points.size());
  for (const Point& point : points) values.push_back(point.value.read());
  return values;
}

std::vector<std::string> InMemoryLogger::notices() const {
  const std::scoped_lock lock(mutex_);
  return notices_;
}

}  // namespace composer
