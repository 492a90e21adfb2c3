#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/export.h>
#include <composer/base/placement.h>

namespace composer::detail {

inline constexpr int most_ranks_per_machine = 1024;
/// A process that a signal ends has this status, plus the signal.
inline constexpr int signal_status_base = 128;

/// This machine's part in a run. Several machines need `world_size`, the master's address and
/// port, and one of `base_rank` and `node_rank`.
struct Topology {
  /// Processes on this machine.
  int nproc = 1;
  std::optional<int> world_size;
  /// The rank of this machine's first process.
  std::optional<int> base_rank;
  std::optional<int> node_rank;
  std::optional<std::string> master_addr;
  std::optional<int> master_port;
};

/// The places of this machine's processes. Throws ConfigError if the topology cannot work.
COMPOSER_API std::vector<Placement> placements_of(const Topology& topology);

/// Files that a rank's output is appended to. An empty path keeps the launcher's own stream.
struct RankOutput {
  std::filesystem::path out;
  std::filesystem::path err;
};

struct LaunchOptions {
  /// The program's path, and its arguments.
  std::vector<std::string> command;
  Topology topology;
  /// Variables to set, or to remove, beside those that `join_ranks` reads.
  std::map<std::string, std::optional<std::string>> variables;
  /// Descriptors that stay open in the ranks.
  std::vector<int> inherited;
  std::function<RankOutput(const Placement&)> output;
};

/// Why a run has ended early.
struct RankFailure {
  int rank = 0;
  /// An exit status, or 128 plus a signal.
  int status = 1;
  /// A whole sentence that names the rank. Empty if the ranks have stopped in good order.
  std::string message;
};

struct LaunchResult {
  /// The first cause.
  std::optional<RankFailure> failure;
  bool timed_out = false;
};

/// The processes of one machine's ranks. None outlives this object, or the thread that made it,
/// even if the launcher is killed.
class COMPOSER_API RankProcesses {
 public:
  explicit RankProcesses(const LaunchOptions& options);
  ~RankProcesses();
  RankProcesses(const RankProcesses&) = delete;
  RankProcesses& operator=(const RankProcesses&) = delete;

  /// Returns when all have ended. They are killed at the timeout, or two seconds after one fails.
  LaunchResult wait(std::optional<std::chrono::duration<double>> timeout = std::nullopt);

  /// Signals those that remain, and wakes any that are stopped. A signal handler may call it.
  void signal(int number) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// In a rank: tells its RankProcesses why the run has failed. False if none has started it.
COMPOSER_API bool report_to_launcher(const RankFailure& failure);

/// The path of the program that is running.
inline std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace composer::detail
