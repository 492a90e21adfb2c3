#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <composer/cli/launch.h>
#include <composer/distributed/detail/rank_watch.h>

namespace composer::cli {

/// This process as one of a run's ranks, or as its only one.
class Rank {
 public:
  /// The command and its own options, by name. Ranks that differ in them are refused.
  using Task = std::map<std::string, std::string>;

  /// Joins the other ranks, and returns the highest status that `work` returns on any. If one of
  /// several fails, it shows the first cause and ends the process.
  static int run(const Launch& launch, const RunHparams& run, const Task& task,
                 const std::function<int(Rank&)>& work);

  const std::shared_ptr<ProcessGroup>& group() const { return group_; }
  bool is_first() const { return group_->rank() == 0; }

  /// Tells the others of an error in `action` before the caller's objects are destroyed, which may
  /// take long or need the other ranks.
  void announcing_errors(const std::function<void()>& action);

 private:
  Rank() = default;
  int work_among_others(const std::function<int(Rank&)>& work);

  std::shared_ptr<ProcessGroup> group_;
  std::optional<detail::RankWatch> watch_;
};

}  // namespace composer::cli
