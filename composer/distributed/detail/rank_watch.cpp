#include <composer/distributed/detail/rank_watch.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sstream>
#include <thread>

#include <fmt/ranges.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <composer/base/detail/stopwatch.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/c10d_group.h>
#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/failure.h>
#include <composer/distributed/detail/without_sigpipe.h>

namespace composer::detail {
namespace {

using namespace std::chrono_literals;

struct Verdict {
  RankFailure cause;
  /// The rank that found it, and that rank's machine.
  int finder = 0;
  int node = 0;

  std::string text() const { return fmt::format("{} {} {}", finder, node, record_of(cause)); }

  static Verdict from(const std::string& text) {
    Verdict verdict;
    std::istringstream words(text);
    words >> verdict.finder >> verdict.node;
    verdict.cause = read_failure(words).value();
    return verdict;
  }
};

RankFailure death_of(int rank) { return {rank, 1, fmt::format("rank {} has died", rank)}; }

RankFailure hang_of(const std::vector<int>& ranks, std::string_view how) {
  return {ranks.front(), 1,
          fmt::format("rank {} did not answer within dist_timeout: {}",
                      fmt::join(ranks, " and rank "), how)};
}

RankFailure silence_of(const std::vector<int>& ranks) {
  return hang_of(ranks, "stopped, or cut off from the network");
}

/// A rank has given up waiting, and yet none is missing.
RankFailure delay_seen_by(int rank) {
  return {rank, 1,
          fmt::format("rank {} waited for longer than dist_timeout, though all ranks answer now: "
                      "the job was suspended, or a rank was slow; raise dist_timeout",
                      rank)};
}

}  // namespace

class RankWatch::Parts {
 public:
  Parts(std::shared_ptr<C10dGroup> group, Handler handler)
      : group_(std::move(group)),
        place_(group_->placement()),
        handler_(std::move(handler)),
        store_(c10::make_intrusive<c10d::PrefixStore>("watch", group_->store())),
        // Gloo closes all of a group's connections at a timeout, which would look like deaths.
        lifelines_(group_->connect_again(store_)) {}

  /// Only this thread uses the store, since a call blocks if rank 0 is stopped or cut off.
  void listen() {
    const auto period = std::max<std::chrono::milliseconds>(100ms, place_.world_size * 1ms);
    for (bool over = false; !over;) {
      {
        std::unique_lock lock(mutex_);
        if (changed_.wait_for(lock, period, [&] { return finished_ || error_ || death_; }) &&
            finished_) {
          return;
        }
      }
      try {
        over = consult_store();
      } catch (const std::exception& error) {
        decide_alone(is_timeout(error) ? silence_of({0}) : death_of(0));
        over = true;
      }
    }
  }

  void await_predecessor() {
    const int predecessor = (place_.rank + place_.world_size - 1) % place_.world_size;
    try {
      const WithoutSigpipe without_sigpipe;
      lifelines_->recv(farewell_, predecessor, 0)->wait(std::chrono::years(10));
    } catch (const std::exception&) {
      raise(death_, death_of(predecessor));
    }
  }

  RankFailure report(const std::exception& error, int status) {
    const bool follows = dynamic_cast<const RankError*>(&error) != nullptr;
    RankFailure failure{place_.rank, status, fmt::format("rank {}: {}", place_.rank, error.what())};
    if (dynamic_cast<const RankTimeout*>(&error) != nullptr) timed_out_ = true;
    raise(follows ? suspicion_ : error_, failure);
    const std::scoped_lock lock(mutex_);
    return verdict_.value_or(std::move(failure));
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    finished_ = true;
    changed_.notify_all();
  }

  void finish() {
    group_->barrier();
    stop();
    listener.join();
    group_->barrier();  // From here on nobody takes a rank's leaving for its death.
    std::vector farewell{farewell_.front().clone()};
    const WithoutSigpipe without_sigpipe;
    lifelines_->send(farewell, (place_.rank + 1) % place_.world_size, 0)->wait();
    sentinel.join();
  }

  std::thread listener;
  std::thread sentinel;

 private:
  /// Returns whether there is a verdict.
  bool consult_store() {
    std::unique_lock lock(mutex_);
    std::optional<RankFailure> found = error_ ? error_ : death_;
    const std::optional<RankFailure> suspicion = suspicion_;
    lock.unlock();

    // A rank that times out closes its connections, which is all that the others see.
    if (timed_out_.exchange(false)) store_->set("timed out", std::to_string(place_.rank));
    if (suspicion && !roll_call_) {
      store_->set("roll call", "open");
      roll_call_.emplace();
    }
    if (!answered_ && store_->check({"roll call"})) {
      store_->set(answer_key(place_.rank), suspicion || group_->is_waiting() ? "waiting" : "busy");
      answered_ = true;
    }
    if (!found && roll_call_ && roll_call_->seconds() > roll_call_seconds) {
      found = roll_call_result().value_or(*suspicion);
    }
    if (found) {
      store_->compareSet("verdict", "", Verdict{*found, place_.rank, place_.node_rank}.text());
    } else if (!store_->check({"verdict"})) {
      return false;
    }

    const Verdict verdict = Verdict::from(store_->get_to_str("verdict"));
    confirm();
    const bool is_elsewhere = verdict.node != place_.node_rank;
    decide(verdict.cause, is_elsewhere ? place_.local_rank == 0 : verdict.finder == place_.rank);
    return true;
  }

  static std::string answer_key(int rank) { return fmt::format("answer/{}", rank); }

  std::optional<RankFailure> roll_call_result() const {
    std::vector<int> silent;
    std::vector<int> busy;
    for (int rank = 0; rank < place_.world_size; ++rank) {
      if (!store_->check({answer_key(rank)})) {
        silent.push_back(rank);
      } else if (store_->get_to_str(answer_key(rank)) == "busy") {
        busy.push_back(rank);
      }
    }
    if (!silent.empty()) return silence_of(silent);
    if (!busy.empty()) {
      return hang_of(busy,
                     "stuck in its own work; if that is only slow, like a long save, upload "
                     "or export, raise dist_timeout");
    }
    if (!store_->check({"timed out"})) return std::nullopt;
    return delay_seen_by(std::stoi(store_->get_to_str("timed out")));
  }

  /// The store goes with rank 0, which therefore gives the others time to read the verdict.
  void confirm() const {
    try {
      int64_t readers = store_->add("readers", 1);
      for (const Stopwatch watch;
           place_.rank == 0 && readers < place_.world_size && watch.seconds() < linger_seconds;
           readers = store_->add("readers", 0)) {
        std::this_thread::sleep_for(10ms);
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the verdict stands.
    }
  }

  void raise(std::optional<RankFailure>& kind, const RankFailure& failure) {
    std::unique_lock lock(mutex_);
    if (!kind) kind = failure;
    changed_.notify_all();
    const std::chrono::duration<double> patience(verdict_seconds);
    if (changed_.wait_for(lock, patience, [&] { return verdict_ || finished_; })) return;
    lock.unlock();
    decide_alone(silence_of({0}));
  }

  void decide_alone(const RankFailure& store_failure) {
    std::unique_lock lock(mutex_);
    const std::optional<RankFailure> own = error_;
    lock.unlock();
    // Rank 0 is out of reach, so the next rank speaks for its machine.
    const bool speaks_for_machine = place_.local_rank == 0 || place_.rank == 1;
    decide(own.value_or(store_failure), own || speaks_for_machine);
  }

  void decide(const RankFailure& cause, bool speaks) {
    const std::scoped_lock lock(mutex_);
    if (verdict_ || finished_) return;
    handler_(cause, speaks);
    verdict_ = cause;
    changed_.notify_all();
  }

  std::shared_ptr<C10dGroup> group_;
  Placement place_;
  Handler handler_;
  StorePointer store_;
  BackendPointer lifelines_;
  std::vector<at::Tensor> farewell_{at::zeros({1}, at::kByte)};

  // The listener's own.
  std::optional<Stopwatch> roll_call_;
  bool answered_ = false;

  std::atomic<bool> timed_out_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool finished_ = false;
  /// This rank's own error, its predecessor's death, and a collective that has failed.
  std::optional<RankFailure> error_;
  std::optional<RankFailure> death_;
  std::optional<RankFailure> suspicion_;
  std::optional<RankFailure> verdict_;
};

RankWatch::RankWatch(const std::shared_ptr<ProcessGroup>& group, Handler handler) {
  auto joined = std::dynamic_pointer_cast<C10dGroup>(group);
  if (!joined || !joined->store()) throw Error("only ranks that share a store can be watched");
  parts_ = std::make_shared<Parts>(std::move(joined), std::move(handler));
  parts_->listener = std::thread([parts = parts_] { parts->listen(); });
  parts_->sentinel = std::thread([parts = parts_] { parts->await_predecessor(); });
}

RankWatch::~RankWatch() {
  parts_->stop();
  // After a failure they may be blocked for good.
  for (std::thread* thread : {&parts_->listener, &parts_->sentinel}) {
    if (thread->joinable()) thread->detach();
  }
}

RankFailure RankWatch::report(const std::exception& error, int status) {
  return parts_->report(error, status);
}

void RankWatch::finish() { parts_->finish(); }

}  // namespace composer::detail
