#include <composer/cli/stop_on_signal.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace composer::cli {
namespace {

constexpr int signal_status_base = 128;

std::atomic<std::atomic<bool>*> stop_flag = nullptr;
std::atomic<int> received = 0;

void request_stop(int signal) {
  if (received.exchange(signal) != 0) std::_Exit(signal_status_base + signal);
  stop_flag.load()->store(true);
}

void handle_with(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

}  // namespace

StopOnSignal::StopOnSignal(Trainer& trainer) {
  stop_flag = &trainer.state().pause_requested;
  handle_with(request_stop);
}

StopOnSignal::~StopOnSignal() { handle_with(SIG_DFL); }

int StopOnSignal::exit_status() { return received == 0 ? 0 : signal_status_base + received; }

}  // namespace composer::cli
