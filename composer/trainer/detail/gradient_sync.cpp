#include <composer/trainer/detail/gradient_sync.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include <composer/base/error.h>
#include <composer/distributed/detail/buffer_broadcast.h>
#include <composer/distributed/detail/lockstep.h>
#include <composer/distributed/detail/replicated_gradients.h>
#include <composer/embedding/collection.h>
#include <composer/embedding/detail/table_host.h>
#include <composer/trainer/detail/divided_tables.h>
#include <composer/trainer/detail/mesh.h>
#include <composer/trainer/detail/sharded_model.h>
#include <composer/trainer/detail/shared_statistics.h>
#include <composer/trainer/detail/split_model.h>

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
        data_group_(state.data_axis ? state.data_axis : group_),
        lockstep_(std::make_shared<Lockstep>()),
        sync_batchnorm_(hparams.sync_batchnorm),
        tables_(state, group_, lockstep_) {
    if (hparams.parallelism && hparams.parallelism->mesh.model > 1) {
      split_.emplace(state, *group_, hparams.parallelism->mesh.model);
    }
    state.process_group = meeting_first(lockstep_, group_);
    if (state.data_axis) state.data_axis = meeting_first(lockstep_, data_group_);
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
    if (split_) split_->adopt();
    if (!state_.train_data) return;

    replicated_.clear();
    if (sharded_) parameters = sharded_->adopt(parameters);
    if (split_) parameters = adopt_parts(parameters);
    // Ranks with the same samples take part too, so that rounding cannot make their weights drift.
    replicated_.emplace_back(std::move(parameters), *group_, sample_copies(state_));
    buffers_.emplace(buffers, *group_);
    statistics_.emplace(state_, sync_batchnorm_, *lockstep_, *data_group_);
    // Weights and gradients concern only the ranks that share a copy.
    const bool only_shards = sharded_ && statistics_->empty() && !tables_.has_errands();
    lockstep_->set_group(only_shards ? sharded_->shard_group() : data_group_);
  }

  void place_tables(EmbeddingBagCollection& collection, RandomKey key) override {
    tables_.place(collection, key);
  }

  void start_batch() override {
    for (ReplicatedGradients& gradients : replicated_) gradients.start_batch();
    if (sharded_) sharded_->gradients().start_batch();
  }

  void start_pass(bool last) override {
    lockstep_->next_pass();
    statistics_->start_pass();
    if (sharded_) sharded_->gradients().start_pass(last);
    // A bucket is no errand, and must not come between those.
    if (!last || lockstep_->has_errands()) return;
    // NCCL needs one order for the collectives of all groups, and ranks' passes may differ.
    if (split_ && !state_.device.is_cpu()) return;
    for (ReplicatedGradients& gradients : replicated_) gradients.overlap();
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
    for (ReplicatedGradients& gradients : replicated_) gradients.send_rest();
    buffers_->start();

    std::vector<int64_t> outcome{too_large.value_or(0)};
    for (const ReplicatedGradients& gradients : replicated_) {
      std::ranges::copy(gradients.used(), std::back_inserter(outcome));
    }
    if (sharded_) std::ranges::copy(sharded_->gradients().used(), std::back_inserter(outcome));
    const at::Tensor tensor = at::from_blob(outcome.data(), {std::ssize(outcome)}, at::kLong);
    group_->all_reduce(tensor, Reduction::max).wait();

    auto used = std::span(outcome).subspan(1);
    for (ReplicatedGradients& gradients : replicated_) {
      gradients.finish(used);
      used = used.subspan(gradients.used().size());
    }
    if (sharded_) sharded_->gradients().finish(used);
    buffers_->finish();
    return outcome.front() > 0 ? TooLarge(outcome.front()) : std::nullopt;
  }

  void finish_update() override {
    if (!sharded_) return;
    lockstep_->meet();
    sharded_->weights().spread_updates();
  }

  void finish_inference() override {
    if ((sharded_ && sharded_->cuts_parameters()) || tables_.has_errands()) lockstep_->meet();
  }

  bool any_partner(bool flag) override { return split_ ? split_->partners().any(flag) : flag; }

 private:
  /// Sees to the parameters that the model axis has cut, and returns the others.
  std::vector<at::Tensor> adopt_parts(const std::vector<at::Tensor>& parameters) {
    std::vector<at::Tensor> parts;
    std::vector<at::Tensor> whole;
    for (const at::Tensor& parameter : parameters) {
      (state_.shards.find(parameter) != nullptr ? parts : whole).push_back(parameter);
    }
    if (ProcessGroup& replicas = split_->replicas(); replicas.size() > 1) {
      replicated_.emplace_back(std::move(parts), replicas, replicas.size() / data_group_->size());
    }
    return whole;
  }

  State& state_;
  /// As they were given: their collectives do not meet first.
  std::shared_ptr<ProcessGroup> group_;
  std::shared_ptr<ProcessGroup> data_group_;
  std::shared_ptr<Lockstep> lockstep_;
  bool sync_batchnorm_;
  DividedTables tables_;
  std::optional<ShardedModel> sharded_;
  std::optional<SplitModel> split_;
  /// One for each set of ranks that hold the same parameters.
  std::deque<ReplicatedGradients> replicated_;
  std::optional<BufferBroadcast> buffers_;
  std::optional<SharedStatistics> statistics_;
};

}  // namespace

void GradientSync::place_tables(EmbeddingBagCollection& collection, RandomKey key) {
  if (sharded_host(collection) != nullptr) {
    throw ConfigError(
        "the model's embedding tables were divided among several ranks, and this run has one; load "
        "a checkpoint into a new model");
  }
  if (collection.is_placed()) return;
  collection.place(std::make_unique<LocalTables>(collection.table_options(key)));
}

std::unique_ptr<GradientSync> make_gradient_sync(State& state, const TrainerHparams& hparams) {
  if (state.process_group->size() > 1) return std::make_unique<RankSync>(state, hparams);
  if (asks_for_shards(state, hparams)) state.notice("sharding has no effect on one rank");
  return std::make_unique<GradientSync>();
}

}  // namespace composer::detail
