#include <composer/distributed/detail/launcher.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/stopwatch.h>
#include <composer/distributed/detail/failure.h>
#include <composer/distributed/detail/network.h>
#include <composer/distributed/detail/spawn.h>
#include <composer/distributed/detail/variables.h>

namespace composer::detail {
namespace {

Descriptor open_for_appending(const std::filesystem::path& path) {
  if (path.empty()) return Descriptor();
  create_folder(path.parent_path());
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) throw DataError("cannot write {}: {}", path.string(), system_reason());
  return file;
}

auto variables_for(const Placement& placement, const std::string& address, int port) {
  return std::map<std::string, std::optional<std::string>>{
      {"RANK", std::to_string(placement.rank)},
      {"WORLD_SIZE", std::to_string(placement.world_size)},
      {"LOCAL_RANK", std::to_string(placement.local_rank)},
      {"LOCAL_WORLD_SIZE", std::to_string(placement.local_world_size)},
      {"NODE_RANK", std::to_string(placement.node_rank)},
      {"MASTER_ADDR", address},
      {"MASTER_PORT", std::to_string(port)},
      // An outer launcher's.
      {"GROUP_RANK", std::nullopt},
      {agent_store_variable, torchrun_serves(port) ? "True" : "False"},
      {store_socket_variable, std::nullopt}};
}

RankFailure failure_of(int rank, int ending) {
  if (WIFEXITED(ending)) {
    const int status = WEXITSTATUS(ending);
    return {rank, status, fmt::format("rank {} has exited with status {}", rank, status)};
  }
  const int signal = WTERMSIG(ending);
  return {rank, signal_status_base + signal,
          fmt::format("rank {} was killed by signal {} ({}){}", rank, signal, ::strsignal(signal),
                      signal == SIGKILL ? "; the machine may be out of memory" : "")};
}

RankFailure unknown_end_of(int rank) {
  return {rank, 1,
          fmt::format("rank {} has ended, and its status is lost; do not ignore SIGCHLD", rank)};
}

std::optional<RankFailure> first_report(const Descriptor& reports) {
  std::ifstream file(fmt::format("/proc/self/fd/{}", reports.get()));
  return read_failure(file);
}

}  // namespace

struct RankProcesses::Parts {
  struct Child {
    int rank;
    /// 0 once it has ended.
    std::atomic<pid_t> id;
  };

  ~Parts() { kill_all(); }

  void kill_all() {
    for (const Child& child : children) {
      if (child.id != 0) ::kill(child.id, SIGKILL);
    }
    for (Child& child : children) {
      const pid_t id = child.id.exchange(0);
      while (id != 0 && ::waitpid(id, nullptr, 0) < 0 && errno == EINTR) continue;
    }
  }

  /// Notes the children that have ended, and returns whether any still runs.
  bool reap() {
    for (Child& child : children) {
      int ending = 0;
      const pid_t ended = child.id == 0 ? 0 : ::waitpid(child.id, &ending, WNOHANG);
      if (ended == 0) continue;
      child.id = 0;
      if (ended < 0) {
        exits.push_back(unknown_end_of(child.rank));
      } else if (ending != 0) {
        (WIFSIGNALED(ending) ? kills : exits).push_back(failure_of(child.rank, ending));
      }
    }
    return std::ranges::any_of(children, [](const Child& child) { return child.id != 0; });
  }

  std::optional<RankFailure> first_cause() const {
    auto report = first_report(reports);
    // Other ranks know only that one has died, and we know how.
    for (const RankFailure& kill : kills) {
      if (!report || report->rank == kill.rank) return kill;
    }
    if (!report && !exits.empty()) return exits.front();
    return report;
  }

  Descriptor reports{::memfd_create("reports", MFD_CLOEXEC)};
  std::deque<Child> children;
  std::vector<RankFailure> kills;
  std::vector<RankFailure> exits;
};

RankProcesses::RankProcesses(const LaunchOptions& options) : parts_(std::make_unique<Parts>()) {
  const Topology& topology = options.topology;
  const std::vector<Placement> placements = placements_of(topology);
  const int reports = parts_->reports.get();
  if (::fcntl(reports, F_SETFL, O_APPEND) != 0) {
    throw Error("cannot start ranks: {}", system_reason());
  }
  const bool one_machine = placements.front().world_size == topology.nproc;
  const std::string address = one_machine ? loopback_address : *topology.master_addr;
  const Descriptor store =
      one_machine ? listen_at(address, topology.master_port.value_or(0)) : Descriptor();
  const int port = store ? port_of(store.get()).value() : *topology.master_port;

  for (const Placement& placement : placements) {
    const RankOutput output = options.output ? options.output(placement) : RankOutput{};
    const Descriptor out = open_for_appending(output.out);
    const Descriptor err = open_for_appending(output.err);
    SpawnOptions child{options.command, options.variables, out.get(), err.get(), options.inherited};
    child.inherited.push_back(reports);
    child.variables.merge(variables_for(placement, address, port));
    child.variables[report_file_variable] = std::to_string(reports);
    if (store && placement.rank == 0) {
      child.variables[store_socket_variable] = std::to_string(store.get());
      child.inherited.push_back(store.get());
    }
    parts_->children.emplace_back(placement.rank, spawn(std::move(child)));
  }
}

RankProcesses::~RankProcesses() = default;

LaunchResult RankProcesses::wait(std::optional<std::chrono::duration<double>> timeout) {
  const Stopwatch since_start;
  std::optional<Stopwatch> since_failure;
  bool timed_out = false;
  while (!timed_out && parts_->reap()) {
    if (!since_failure && !(parts_->kills.empty() && parts_->exits.empty()))
      since_failure.emplace();
    if (since_failure && since_failure->seconds() > grace_seconds) break;
    timed_out = !since_failure && timeout && since_start.seconds() > timeout->count();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  parts_->kill_all();
  return {parts_->first_cause(), timed_out};
}

void RankProcesses::signal(int number) const {
  for (const int each : {number, SIGCONT}) {
    for (const Parts::Child& child : parts_->children) {
      if (const pid_t id = child.id; id != 0) ::kill(id, each);
    }
  }
}

bool report_to_launcher(const RankFailure& failure) {
  const auto file = integer_variable(report_file_variable);
  // Only a file in memory has seals, so a number that was passed on without it is harmless.
  if (!file || ::fcntl(*file, F_GET_SEALS) < 0) return false;
  const std::string record = record_of(failure);
  return ::write(*file, record.data(), record.size()) > 0;
}

}  // namespace composer::detail
