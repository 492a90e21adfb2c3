#include <composer/distributed/detail/lockstep.h>

#include <algorithm>
#include <limits>
#include <utility>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

constexpr int64_t after_all_passes = std::numeric_limits<int64_t>::max();

class MeetingGroup final : public ProcessGroup {
 public:
  MeetingGroup(std::shared_ptr<Lockstep> lockstep, std::shared_ptr<ProcessGroup> group)
      : ProcessGroup(group->placement()),
        lockstep_(std::move(lockstep)),
        group_(std::move(group)) {}

  Pending all_reduce(const at::Tensor& tensor, Reduction reduction) override {
    return met().all_reduce(tensor, reduction);
  }
  Pending broadcast(const at::Tensor& tensor, int root) override {
    return met().broadcast(tensor, root);
  }
  Pending all_gather(const at::Tensor& rows) override { return met().all_gather(rows); }
  Pending reduce_scatter(const at::Tensor& rows) override { return met().reduce_scatter(rows); }
  Pending all_to_all(const at::Tensor& received, std::span<const int64_t> received_rows,
                     const at::Tensor& sent, std::span<const int64_t> sent_rows) override {
    return met().all_to_all(received, received_rows, sent, sent_rows);
  }
  std::shared_ptr<ProcessGroup> split(int color) override {
    return meeting_first(lockstep_, met().split(color));
  }

 private:
  ProcessGroup& met() {
    lockstep_->meet();
    return *group_;
  }

  std::shared_ptr<Lockstep> lockstep_;
  std::shared_ptr<ProcessGroup> group_;
};

}  // namespace

void Lockstep::offer(Errand errand, Help help) {
  offers_.at(static_cast<size_t>(errand)) = std::move(help);
}

bool Lockstep::has_errands() const {
  return std::ranges::any_of(offers_, [](const Help& help) { return help != nullptr; });
}

int64_t Lockstep::run(Errand errand, int64_t subject, Place place,
                      const std::function<void()>& action) {
  const Need own{pass_, static_cast<int64_t>(errand), place, subject};
  help_until(own);
  action();
  return errands_run_++;
}

void Lockstep::meet() {
  if (has_errands()) help_until({.pass = after_all_passes});
  pass_ = 0;
  errands_run_ = 0;
}

void Lockstep::help_until(const Need& own) {
  for (Need next = most_urgent(own); next != own; next = most_urgent(own)) {
    offers_.at(next.errand)(next.subject);
    ++errands_run_;
  }
}

Lockstep::Need Lockstep::most_urgent(const Need& own) {
  needs_.assign(group_->size(), own);
  constexpr int64_t fields = sizeof(Need) / sizeof(int64_t);
  group_->all_gather(at::from_blob(needs_.data(), {group_->size(), fields}, at::kLong)).wait();
  return std::ranges::min(needs_);
}

std::shared_ptr<ProcessGroup> meeting_first(std::shared_ptr<Lockstep> lockstep,
                                            std::shared_ptr<ProcessGroup> group) {
  return std::make_shared<MeetingGroup>(std::move(lockstep), std::move(group));
}

}  // namespace composer::detail
