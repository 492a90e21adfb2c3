#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/enum_names.h>
#include <composer/base/export.h>
#include <composer/base/time.h>

namespace composer {

/// How often a value is logged: once a run, once an epoch or evaluation, or every batch.
enum class LogLevel : uint8_t { fit, epoch, batch };

constexpr auto enum_names(LogLevel /*tag*/) {
  return std::to_array<EnumName<LogLevel>>(
      {{"fit", LogLevel::fit}, {"epoch", LogLevel::epoch}, {"batch", LogLevel::batch}});
}

/// A number that may still be on a device. Only reading it waits.
class COMPOSER_API LogValue {
 public:
  // NOLINTBEGIN(google-explicit-constructor): values are logged as they are.
  LogValue(double number = 0) : number_(number) {}
  /// Takes a copy of a tensor of one element. Throws Error for any other.
  LogValue(const at::Tensor& scalar);
  // NOLINTEND(google-explicit-constructor)

  /// Waits for the device, if the value is there.
  double read() const { return pending_.defined() ? pending_.item<double>() : number_; }
  /// Brings the values to the host with one wait, so that reading them waits no more.
  static void fetch_together(std::span<LogValue* const> values);

 private:
  double number_ = 0;
  at::Tensor pending_;
};

/// One logged value. Its key is like `loss/train/total`.
struct LogEntry {
  std::string key;
  LogValue value;
  LogLevel level;
  /// It has an interval of its own, so `log_interval` does not thin it out.
  bool is_sample = false;
};

/// All that was logged for one batch, with the evaluation and epoch end that follow it.
struct Record {
  /// After the batch.
  Timestamp time;
  /// No key is repeated.
  std::vector<LogEntry> entries;
};

/// A picture for the loggers. Its sizes are in pixels.
struct Image {
  std::string key;
  int64_t width = 0;
  int64_t height = 0;
  /// The bytes of a PNG file.
  std::string png;
};

}  // namespace composer
