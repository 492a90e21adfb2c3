#include <composer/core/state.h>

#include <algorithm>
#include <utility>

namespace composer {

NameFields State::name_fields() const {
  return {run_name, process_group->rank(), process_group->size(), timestamp};
}

void State::log(std::string_view key, LogValue value) {
  const auto entry = std::ranges::find(record.entries, key, &LogEntry::key);
  if (entry == record.entries.end()) {
    record.entries.push_back({std::string(key), std::move(value), log_level});
  } else {
    entry->value = std::move(value);
    entry->level = log_level;
  }
}

void State::log_image(const Image& image) const {
  for (const auto& logger : loggers) logger->write_image(image, timestamp);
}

void State::notice(std::string_view text) const {
  for (const auto& logger : loggers) logger->notice(text);
}

}  // namespace composer
