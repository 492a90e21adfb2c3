#include <composer/cli/stop_on_signal.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include <unistd.h>

namespace composer::cli {
namespace {

// `timeout` signals its child and then its whole group, which is one request and not two.
constexpr int64_t echo_nanoseconds = 10'000'000;

std::atomic<std::atomic<bool>*> pause_flag = nullptr;
std::atomic<const detail::RankProcesses*> own_ranks = nullptr;
/// A rank gets a terminal's signal twice: directly, and from its launcher.
std::atomic<pid_t> launcher = -1;
std::atomic<int> received = 0;
std::atomic<int> counted = 0;
std::atomic<int64_t> counted_at = 0;

bool is_second_request(int signal) {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = (time.tv_sec * 1'000'000'000) + time.tv_nsec;
  const int64_t since_last = now - counted_at.exchange(now);
  const int last = counted.exchange(signal);
  // A closing terminal may hang up more than once.
  const bool is_echo = signal == SIGHUP || (signal == last && since_last < echo_nanoseconds);
  return last != 0 && !is_echo;
}

void request_pause(int signal, siginfo_t* origin, void* /*context*/) {
  const detail::RankProcesses* ranks = own_ranks;
  received = signal;
  if (origin->si_pid != launcher && is_second_request(signal)) {
    if (ranks != nullptr) ranks->signal(SIGKILL);
    std::_Exit(detail::signal_status_base + signal);
  }
  if (ranks != nullptr) ranks->signal(signal);
  if (std::atomic<bool>* flag = pause_flag) flag->store(true);
}

void handle_with(const struct sigaction& action) {
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  // Under nohup, training is meant to go on.
  if (hangup.sa_handler != SIG_IGN) ::sigaction(SIGHUP, &action, nullptr);
}

void start_handling() {
  struct sigaction action{};
  action.sa_sigaction = request_pause;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  handle_with(action);
  // Ctrl-C also ends `tee`, and the next line of progress must not end us before the save.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

}  // namespace

StopOnSignal::StopOnSignal() { start_handling(); }

StopOnSignal::StopOnSignal(Trainer& trainer) {
  pause_flag = &trainer.state().pause_requested;
  // A container's first process has the parent 0, which is also the sender of a terminal's signals.
  if (trainer.state().process_group->size() > 1 && ::getppid() > 0) launcher = ::getppid();
  start_handling();
}

StopOnSignal::StopOnSignal(const detail::RankProcesses& ranks) {
  own_ranks = &ranks;
  start_handling();
}

StopOnSignal::~StopOnSignal() {
  struct sigaction action{};
  action.sa_handler = SIG_DFL;
  handle_with(action);
  pause_flag = nullptr;
  own_ranks = nullptr;
}

int StopOnSignal::exit_status() {
  return received == 0 ? 0 : detail::signal_status_base + received;
}

}  // namespace composer::cli
