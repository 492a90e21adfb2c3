#pragma once

#include <csignal>
#include <ctime>

namespace composer::detail {

/// Gloo's writes to a rank that has gone raise SIGPIPE, which ends an application without a word.
/// While this lives they only fail, on this thread; and for good on the threads that it starts.
class WithoutSigpipe {
 public:
  WithoutSigpipe() {
    ::sigemptyset(&sigpipe_);
    ::sigaddset(&sigpipe_, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &sigpipe_, &previous_);
  }
  ~WithoutSigpipe() {
    if (::sigismember(&previous_, SIGPIPE) == 1) return;
    // One that was raised meanwhile would be delivered now.
    const timespec at_once{};
    ::sigtimedwait(&sigpipe_, nullptr, &at_once);
    ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }
  WithoutSigpipe(const WithoutSigpipe&) = delete;
  WithoutSigpipe& operator=(const WithoutSigpipe&) = delete;

 private:
  sigset_t sigpipe_{};
  sigset_t previous_{};
};

}  // namespace composer::detail
