// For commands that write one large file. A signal that ended the process at once would leave its
// draft behind.
#pragma once

#include <functional>

#include <composer/base/error.h>
#include <composer/cli/command_line.h>
#include <composer/cli/stop_on_signal.h>

namespace composer::cli {

inline void throw_if_stopped() {
  if (StopOnSignal::exit_status() != 0) throw Error("stopped by a signal");
}

/// Runs `write`, which calls `throw_if_stopped` often, and returns the exit status.
inline int unless_stopped(const std::function<void()>& write) {
  try {
    const StopOnSignal signals;
    write();
    return 0;
  } catch (const Error&) {
    if (StopOnSignal::exit_status() == 0) throw;
    print_notice("stopped; nothing was written");
    return StopOnSignal::exit_status();
  }
}

}  // namespace composer::cli
