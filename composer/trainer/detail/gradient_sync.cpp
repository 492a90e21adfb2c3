#include <composer/trainer/detail/gradient_sync.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include <composer/distributed/detail/buffer_broadcast.h>
#include <composer/distributed/detail/lockstep.h>
#include <composer/distributed/detail/replicated_gradients.h>
#include <composer/trainer/detail/sharded_model.h>
#include <composer/trainer/detail/shared_statistics.h>

namespace composer::detail {
namespace {

/// Each once, however many names it has.
std::vector<at::Tensor> distinct(std::vector<at::Tensor> tensors) {
  std::set<const c10::TensorImpl*> seen;
  std::erase_if(tensors, [&](const at::Tensor& tensor) {
    return !tensor.defined() || !seen.insert(tensor.unsafeGetTensorImpl()).second;
  });
  return tensors;
}

class RankSync final : public GradientSync {
 public:
  RankSync(State& state, const TrainerHparams& hparams)
      : state_(state),
        group_(state.process_group),
        lockstep_(std::make_shared<Lockstep>()),
        sync_batchnorm_(hparams.sync_batchnorm) {
    state.process_group = meeting_first(lockstep_, group_);
    if (const int degree = sharding_degree(state, hparams); degree > 1) {
      // Stage 1 holds whole gradients between microbatches, so more of them could need more memory.
      const int least_stage = shrinks_on_demand(hparams) ? 2 : 1;
      sharded_.emplace(state, group_, lockstep_, std::max(hparams.sharding->stage, least_stage),
                       degree);
    } else if (asks_for_shards(state, hparams)) {
      state.notice("sharding has no effect with a degree of 1");
    }
  }

  void adopt() override {
    lockstep_->meet();
    torch::nn::Module& network = state_.model->network();
    std::vector<at::Tensor> parameters = distinct(network.parameters());
    const std::vector<at::Tensor> buffers = distinct(network.buffers());
    // An application may have drawn other initial weights on each rank.
    for (const auto& tensors : {parameters, buffers}) {
      for (const at::Tensor& tensor : tensors) {
        if (state_.shards.find(tensor) == nullptr) copy_from_first_rank(tensor, *group_);
      }
    }
    if (!state_.train_data) return;

    replicated_.reset();
    if (sharded_) parameters = sharded_->adopt(parameters);
    replicated_.emplace(std::move(parameters), *group_);
    buffers_.emplace(buffers, *group_);
    statistics_.emplace(state_, sync_batchnorm_, *lockstep_, *group_);
    // Weights and gradients concern only the ranks that share a copy.
    lockstep_->set_group(sharded_ && statistics_->empty() ? sharded_->shard_group() : group_);
  }

  void start_batch() override {
    replicated_->start_batch();
    if (sharded_) sharded_->gradients().start_batch();
  }

  void start_pass(bool last) override {
    lockstep_->next_pass();
    statistics_->start_pass();
    if (sharded_) sharded_->gradients().start_pass(last);
    // A bucket is no errand, and must not come between those.
    if (last && !lockstep_->has_errands()) replicated_->overlap();
  }

  void finish_pass() override {
    if (!sharded_) return;
    sharded_->weights().finish_pass();
    sharded_->gradients().finish_pass();
  }

  void start_another_backward() override { lockstep_->next_pass(); }

  TooLarge finish_batch(TooLarge too_large) override {
    if (sharded_) sharded_->weights().finish_pass();
    lockstep_->meet();
    replicated_->send_rest();
    buffers_->start();

    std::vector<int64_t> outcome{too_large.value_or(0)};
    std::ranges::copy(replicated_->used(), std::back_inserter(outcome));
    if (sharded_) std::ranges::copy(sharded_->gradients().used(), std::back_inserter(outcome));
    const at::Tensor tensor = at::from_blob(outcome.data(), {std::ssize(outcome)}, at::kLong);
    group_->all_reduce(tensor, Reduction::max).wait();

    const auto used = std::span(outcome).subspan(1);
    replicated_->finish(used);
    if (sharded_) sharded_->gradients().finish(used.subspan(replicated_->used().size()));
    buffers_->finish();
    return outcome.front() > 0 ? TooLarge(outcome.front()) : std::nullopt;
  }

  void finish_update() override {
    if (!sharded_) return;
    lockstep_->meet();
    sharded_->weights().spread_updates();
  }

  void finish_inference() override {
    if (sharded_ && sharded_->cuts_parameters()) lockstep_->meet();
  }

 private:
  State& state_;
  /// As it was given: its collectives do not meet first.
  std::shared_ptr<ProcessGroup> group_;
  std::shared_ptr<Lockstep> lockstep_;
  bool sync_batchnorm_;
  std::optional<ShardedModel> sharded_;
  std::optional<ReplicatedGradients> replicated_;
  std::optional<BufferBroadcast> buffers_;
  std::optional<SharedStatistics> statistics_;
};

}  // namespace

std::unique_ptr<GradientSync> make_gradient_sync(State& state, const TrainerHparams& hparams) {
  if (state.process_group->size() > 1) return std::make_unique<RankSync>(state, hparams);
  if (asks_for_shards(state, hparams)) state.notice("sharding has no effect on one rank");
  return std::make_unique<GradientSync>();
}

}  // namespace composer::detail
