#include <composer/cli/rank.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <c10/util/Logging.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <composer/cli/errors.h>
#include <composer/distributed/detail/failure.h>
#include <composer/trainer/detail/agreement.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer::cli {
namespace {

void show(const detail::RankFailure& cause, bool speaks) {
  if (!detail::report_to_launcher(cause) && speaks) print_error(cause.message);
}

/// Without destructors, which could wait for ranks that are gone.
[[noreturn]] void leave(int status) {
  static_cast<void>(std::fflush(stdout));
  std::_Exit(status);
}

void end_soon(const detail::RankFailure& cause, bool speaks) {
  show(cause, speaks);
  std::thread([status = cause.status] {
    std::this_thread::sleep_for(std::chrono::duration<double>(detail::unwind_seconds));
    std::_Exit(status);
  }).detach();
}

}  // namespace

int Rank::run(const Launch& launch, const RunHparams& run, const Task& task,
              const std::function<int(Rank&)>& work) {
  Rank rank;
  const JoinOptions options = launch.join_options(run);
  if (launch.world_size() == 1) {
    rank.group_ = join_ranks(options);
    return work(rank);
  }
  // c10d would add a warning, with a backtrace, for each connection that a failure closes.
  if (!launch.is_verbose()) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
  if (options.placement->local_world_size == launch.world_size()) {
    ::setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);  // Or it would listen on the network.
  }
  try {
    rank.group_ = join_ranks(options);
    rank.watch_.emplace(rank.group_, end_soon);
  } catch (const std::exception& error) {
    if (launch.is_verbose()) print_causes(error);
    const int own = options.placement->rank;
    show({own, status_of(error), fmt::format("rank {}: {}", own, error.what())}, /*speaks=*/true);
    leave(status_of(error));
  }
  try {
    detail::check_same_config(*rank.group_, fmt::format("{}", task));  // A map prints as YAML.
    return rank.work_among_others(work);
  } catch (const std::exception& error) {
    const detail::RankFailure cause = rank.watch_->report(error, status_of(error));
    if (launch.is_verbose() && cause.rank == rank.group_->rank()) print_causes(error);
    leave(cause.status);
  }
}

int Rank::work_among_others(const std::function<int(Rank&)>& work) {
  const int own = detail::translate_torch_errors([&] { return work(*this); });
  const auto status = static_cast<int>(group_->max(own));
  // Before any rank leaves: a launcher ends the others when one has a status.
  if (std::fflush(stdout) != 0 && status == 0) throw unwritten_result();
  watch_->finish();
  if (status != 0) detail::report_to_launcher({.rank = group_->rank(), .status = status});
  return status;
}

void Rank::announcing_errors(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    if (watch_) watch_->report(error, status_of(error));
    throw;
  }
}

}  // namespace composer::cli
