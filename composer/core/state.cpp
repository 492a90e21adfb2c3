#include <composer/core/state.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace composer {
namespace {

LogEntry& enter(Record& record, std::string_view key, LogValue value, LogLevel level) {
  const auto entry = std::ranges::find(record.entries, key, &LogEntry::key);
  if (entry == record.entries.end()) {
    return record.entries.emplace_back(LogEntry{std::string(key), std::move(value), level});
  }
  entry->value = std::move(value);
  entry->level = level;
  return *entry;
}

}  // namespace

std::vector<at::Tensor> State::parameters_with_gradients() {
  std::vector<at::Tensor> parameters;
  for (Learner& learner : learners) {
    std::ranges::move(learner.parameters_with_gradients(), std::back_inserter(parameters));
  }
  return parameters;
}

RandomKey State::random_key(std::string_view purpose) const {
  return RandomKey(seed).with(purpose).with(timestamp.batch).with(data_group().rank());
}

NameFields State::name_fields() const { return {run_name, process_group->placement(), timestamp}; }

void State::log(std::string_view key, LogValue value) {
  enter(record, key, std::move(value), log_level);
}

void State::log_sample(std::string_view key, LogValue value) {
  enter(record, key, std::move(value), log_level).is_sample = true;
}

void State::log_image(const Image& image) const {
  for (const auto& logger : loggers) logger->write_image(image, timestamp);
}

void State::notice(std::string_view text) const {
  for (const auto& logger : loggers) logger->notice(text);
}

}  // namespace composer
