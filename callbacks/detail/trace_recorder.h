#pragma once

#include <cstdint>
#include <memory>
#include <thread>

#include <ATen/record_function.h>

#include <composer/callbacks/detail/trace.h>
#include <composer/callbacks/profiler.h>

namespace composer::detail {

/// While it lives, notes every operator and Span of every thread, and samples the machine.
class TraceRecorder {
 public:
  /// Keeps at most `room` events. Throws ConfigError if the process already has a recorder.
  TraceRecorder(const ProfilerHparams& hparams, c10::Device device, int64_t room);
  ~TraceRecorder();
  TraceRecorder(const TraceRecorder&) = delete;
  TraceRecorder& operator=(const TraceRecorder&) = delete;

  bool is_full() const;
  /// The spans that have ended. Call it once, at the end.
  Trace take();

  struct Recording;

 private:
  std::shared_ptr<Recording> recording_;
  at::CallbackHandle handle_;
  std::jthread sampler_;
};

}  // namespace composer::detail
