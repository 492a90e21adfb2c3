#include <composer/callbacks/loggers/detail/tensorboard_events.h>

#include <bit>
#include <chrono>
#include <cmath>
#include <string_view>

#include <crc32c/crc32c.h>

#include <composer/base/detail/text.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/callbacks/loggers/detail/protobuf.h>

namespace composer::detail {
namespace {

// The numbers of the fields in TensorBoard's .proto files.
namespace event {
constexpr int wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7;
}
namespace session_log {
constexpr int status = 1, status_start = 1;
}
namespace summary {
constexpr int value = 1;
}
namespace summary_value {
constexpr int tag = 1, simple_value = 2, image = 4, metadata = 9;
}
namespace summary_image {
constexpr int height = 1, width = 2, encoded_image_string = 4;
}
namespace summary_metadata {
constexpr int plugin_data = 1;
}
namespace plugin_data {
constexpr int plugin_name = 1, content = 2;
}
namespace hparams_plugin_data {
constexpr int session_start_info = 3;
}
namespace session_start_info {
constexpr int hparams = 1, start_time_secs = 5;
}
namespace map_entry {
constexpr int key = 1, value = 2;
}
namespace any_value {
constexpr int number_value = 2, string_value = 3, bool_value = 4;
}

/// Beyond this a double loses digits of an integer, such as a seed.
constexpr double largest_exact_integer = 0x1p53;

double unix_seconds(WallTime date) {
  return std::chrono::duration<double>(date.time_since_epoch()).count();
}

Message event_at(int64_t step, WallTime date = std::chrono::system_clock::now()) {
  return Message().float64(event::wall_time, unix_seconds(date)).integer(event::step, step);
}

void append_with_checksum(std::string& record, std::string_view bytes) {
  constexpr uint32_t mask = 0xa282ead8;
  record += bytes;
  Message::append_little_endian(record,
                                std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + mask);
}

std::string as_record(const Message& message) {
  std::string length;
  Message::append_little_endian(length, uint64_t{message.encoded().size()});
  std::string record;
  append_with_checksum(record, length);
  append_with_checksum(record, message.encoded());
  return record;
}

Message tagged(std::string_view tag) {
  return Message().bytes(summary_value::tag, valid_utf8(tag));
}

std::string summary_event(int64_t step, const Message& value) {
  return as_record(
      event_at(step).message(event::summary, Message().message(summary::value, value)));
}

/// Numbers are sent as numbers, so that the HParams tab can sort and plot them.
Message typed_value(const std::string& text) {
  if (text == "true" || text == "false") {
    return Message().integer(any_value::bool_value, text == "true" ? 1 : 0);
  }
  if (const auto number = parse_number(text); number && std::abs(*number) < largest_exact_integer) {
    return Message().float64(any_value::number_value, *number);
  }
  return Message().bytes(any_value::string_value, valid_utf8(text));
}

}  // namespace

std::string version_event() {
  return as_record(event_at(0).bytes(event::file_version, "brain.Event:2"));
}

std::string start_event(int64_t first_step) {
  const Message log = Message().integer(session_log::status, session_log::status_start);
  return as_record(event_at(first_step).message(event::session_log, log));
}

std::string hparams_event(const FlatHparams& hparams) {
  Message info;
  info.float64(session_start_info::start_time_secs, unix_seconds(std::chrono::system_clock::now()));
  for (const auto& [key, text] : hparams) {
    // One null would turn a column of numbers into text.
    if (text == "null") continue;
    info.message(session_start_info::hparams, Message()
                                                  .bytes(map_entry::key, valid_utf8(key))
                                                  .message(map_entry::value, typed_value(text)));
  }
  const Message content = Message().message(hparams_plugin_data::session_start_info, info);
  const Message plugin =
      Message().bytes(plugin_data::plugin_name, "hparams").message(plugin_data::content, content);
  const Message metadata = Message().message(summary_metadata::plugin_data, plugin);
  return summary_event(
      0, tagged("_hparams_/session_start_info").message(summary_value::metadata, metadata));
}

std::string scalars_event(const DatedRecord& record) {
  Message values;
  for (const LogEntry& entry : record.entries) {
    const auto number = static_cast<float>(entry.value.read());
    values.message(summary::value, tagged(entry.key).float32(summary_value::simple_value, number));
  }
  return as_record(event_at(record.time.batch, record.date).message(event::summary, values));
}

std::string image_event(const Image& image, int64_t step) {
  const Message picture = Message()
                              .integer(summary_image::height, image.height)
                              .integer(summary_image::width, image.width)
                              .bytes(summary_image::encoded_image_string, image.png);
  return summary_event(step, tagged(image.key).message(summary_value::image, picture));
}

}  // namespace composer::detail
