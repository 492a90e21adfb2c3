#include <composer/cli/stop_on_signal.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace composer::cli {
namespace {

constexpr int signal_status_base = 128;
// `timeout` signals its child and then its whole group, which is one request and not two.
constexpr int64_t echo_nanoseconds = 10'000'000;

std::atomic<std::atomic<bool>*> pause_flag = nullptr;
std::atomic<int> received = 0;
std::atomic<int64_t> received_at = 0;

void request_pause(int signal) {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = (time.tv_sec * 1'000'000'000) + time.tv_nsec;
  const int64_t since_last = now - received_at.exchange(now);
  const int last = received.exchange(signal);
  // A closing terminal may hang up more than once.
  const bool is_echo = signal == SIGHUP || (signal == last && since_last < echo_nanoseconds);
  if (last != 0 && !is_echo) std::_Exit(signal_status_base + signal);
  pause_flag.load()->store(true);
}

void handle_with(void (*handler)(int)) {
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  // Under nohup, training is meant to go on.
  if (hangup.sa_handler != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
}

}  // namespace

StopOnSignal::StopOnSignal(Trainer& trainer) {
  pause_flag = &trainer.state().pause_requested;
  handle_with(request_pause);
  // Ctrl-C also ends `tee`, and the next line of progress must not end us before the save.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

StopOnSignal::~StopOnSignal() { handle_with(SIG_DFL); }

int StopOnSignal::exit_status() { return received == 0 ? 0 : signal_status_base + received; }

}  // namespace composer::cli
