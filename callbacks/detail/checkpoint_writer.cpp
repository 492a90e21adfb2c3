#include <composer/callbacks/detail/checkpoint_writer.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include <composer/checkpoint/detail/together.h>
#include <composer/kernels/background_thread.h>

namespace composer::detail {

CheckpointWriter::CheckpointWriter(std::shared_ptr<ProcessGroup> group, SaveFolder* folder,
                                   int degree, std::optional<int64_t> snapshot_limit)
    : group_(std::move(group)),
      folder_(folder),
      degree_(degree),
      snapshot_limit_(snapshot_limit),
      snapshot_(std::min(degree, group_->placement().local_world_size)) {}

void CheckpointWriter::prepare(const NamedTensors& live) {
  if (!idle() || work_.valid() || !snapshot_.reserve(live, snapshot_limit_)) return;
  work_ = std::async(std::launch::async, [this] { snapshot_.fault_in(); });
}

void CheckpointWriter::start(CheckpointInfo info, Portion live, bool wait) {
  join_work();
  info_ = std::move(info);
  if (degree_ > 1) draft_ = from_first_rank(*group_, [this] { return folder_->begin(info_); });

  portion_ = std::move(live);
  const bool writes = group_->rank() < degree_;
  if (writes && !wait) {
    auto copy = snapshot_.take(portion_.tensors, snapshot_limit_);
    wait = !copy;
    if (copy) portion_.tensors = std::move(*copy);
  }
  if (writes) {
    work_ = std::async(wait ? std::launch::deferred : std::launch::async, [this, wait] {
      if (!wait) run_in_background();
      if (degree_ > 1) {
        receipt_ = write_portion(draft_, portion_);
      } else {
        folder_->add(info_, std::exchange(portion_, {}).tensors);
      }
    });
  }
  stage_ = degree_ > 1 ? Stage::writing_shards : Stage::committing;
  if (group_->any(wait)) finish();
}

void CheckpointWriter::poll() {
  if (!idle() && !group_->any(!work_is_done())) advance();
}

void CheckpointWriter::finish() {
  while (!idle()) advance();
}

void CheckpointWriter::release_memory() {
  join_work();
  snapshot_.release();
}

void CheckpointWriter::close() {
  const Stage stage = std::exchange(stage_, Stage::idle);
  // What was put off reads the live tensors, and those may have changed since.
  if (work_.valid() && work_.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) {
    work_ = {};
  }
  join_work();
  if (stage != Stage::writing_shards) return;
  throw DataError(
      "the checkpoint {} is dropped, because the run ended while its shards were being written",
      info_.name);
}

bool CheckpointWriter::work_is_done() const {
  return !work_.valid() || work_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void CheckpointWriter::join_work() {
  if (work_.valid()) work_.get();
}

void CheckpointWriter::advance() {
  if (std::exchange(stage_, Stage::idle) == Stage::writing_shards) {
    collect_shards();
    stage_ = Stage::committing;
  } else {
    on_every_rank(*group_, [this] { join_work(); });
  }
}

void CheckpointWriter::collect_shards() {
  std::vector<std::string> receipts;
  try {
    receipts = gather_results(*group_, [this] {
      join_work();
      return std::exchange(receipt_, {});
    });
  } catch (const std::exception&) {
    if (folder_ != nullptr) folder_->abandon(info_.name);
    throw;
  }
  Portion portion = std::exchange(portion_, {});
  if (folder_ == nullptr) return;
  work_ =
      std::async(std::launch::async, [this, first = std::move(portion), all = std::move(receipts)] {
        folder_->commit(draft_, make_manifest(info_, first, all));
      });
}

}  // namespace composer::detail
