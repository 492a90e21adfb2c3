#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/callbacks/loggers/detail/log_file.h>
#include <composer/callbacks/loggers/detail/record_buffer.h>
#include <composer/core/callback.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct COMPOSER_API TensorBoardLoggerHparams {
  std::optional<std::string> log_dir;
  int flush_interval = 100;
  bool rank_zero_only = true;

  void describe(Schema& s);
};

/// The step is the batch. Each launch adds an event file, and changes none.
class COMPOSER_API TensorBoardLogger
    : public Plugin<TensorBoardLogger, Logger, TensorBoardLoggerHparams> {
 public:
  static constexpr PluginInfo info{"tensorboard",
                                   "Writes values, images and hparams as event files"};
  explicit TensorBoardLogger(const TensorBoardLoggerHparams& settings = {},
                             const Context& context = {});

  void on(Event event, State& state) override;
  void write(const Record& record) override;
  void write_image(const Image& image, const Timestamp& time) override;
  void between_steps(State& state, const Boundary& boundary) override;
  void flush() override;
  void close(State& /*state*/) override { flush(); }

 private:
  void begin(const State& state);
  void open_in(const std::filesystem::path& folder);
  void append(std::string_view events);

  std::filesystem::path folder_;
  std::optional<detail::LogFile> file_;
  detail::RecordBuffer buffer_;
  /// The step of the record that is being gathered.
  int64_t step_ = 0;
};

}  // namespace composer
