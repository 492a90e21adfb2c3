#include <composer/trainer/detail/sharded_model.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <composer/base/error.h>
#include <composer/distributed/detail/single_process.h>
#include <composer/nn/layer.h>
#include <composer/trainer/detail/rank_count.h>

namespace composer::detail {
namespace {

using Identity = const c10::TensorImpl*;
using Indices = std::map<Identity, size_t>;

/// The parameters that the module reads itself, and not through one of its slots.
void find_outside_slots(torch::nn::Module& module, std::vector<at::Tensor>& found) {
  std::ranges::copy(module.parameters(/*recurse=*/false), std::back_inserter(found));
  std::set<std::string> slots;
  if (auto* layer = dynamic_cast<nn::Layer*>(&module)) {
    for (const nn::Slot& slot : layer->slots()) slots.insert(slot.name());
  }
  for (const auto& child : module.named_children()) {
    if (!slots.contains(child.key())) find_outside_slots(*child.value(), found);
  }
}

std::vector<at::Tensor> outside_slots(torch::nn::Module& module) {
  std::vector<at::Tensor> found;
  find_outside_slots(module, found);
  return found;
}

ShardedWeights::Unit cut_ones(const std::vector<at::Tensor>& tensors, const Indices& cut) {
  std::set<size_t> unit;
  for (const at::Tensor& tensor : tensors) {
    const auto found = cut.find(tensor.unsafeGetTensorImpl());
    if (found != cut.end()) unit.insert(found->second);
  }
  return {unit.begin(), unit.end()};
}

/// A small block gathers all that is inside it at once. A large one leaves that to its slots.
ShardedWeights::Unit unit_of(const nn::Slot& slot, const ShardedParameters& parameters,
                             const Indices& cut, const ProcessGroup& group) {
  ShardedWeights::Unit all = cut_ones(slot.module()->parameters(), cut);
  int64_t bytes = 0;
  for (const size_t index : all) bytes += parameters[index]->whole_bytes();
  return bytes <= bucket_bytes(group) ? all : cut_ones(outside_slots(*slot.module()), cut);
}

}  // namespace

bool asks_for_shards(const State& state, const TrainerHparams& hparams) {
  return state.train_data && is_on(hparams.sharding);
}

int sharding_degree(const State& state, const TrainerHparams& hparams) {
  if (!asks_for_shards(state, hparams)) return 1;
  const int ranks = state.process_group->size();
  if (const int asked = hparams.sharding->degree.value_or(ranks); asked > ranks) {
    state.notice(fmt::format("sharding.degree is {}, but there are only {} ranks", asked, ranks));
  }
  return degree_on(hparams.sharding, ranks);
}

ShardedModel::ShardedModel(State& state, const std::shared_ptr<ProcessGroup>& group,
                           std::shared_ptr<Lockstep> lockstep, int stage, int degree)
    : state_(state), lockstep_(std::move(lockstep)), stage_(stage) {
  const bool one_copy = degree == group->size();
  shard_group_ = one_copy ? group : group->split(group->rank() / degree);
  replica_group_ =
      one_copy ? std::make_shared<SingleProcess>() : group->split(group->rank() % degree);
}

std::vector<at::Tensor> ShardedModel::adopt(const std::vector<at::Tensor>& parameters) {
  gradients_.reset();
  wrappers_.clear();
  weights_.reset();
  torch::nn::Module& network = state_.model->network();
  std::set<Identity> kept_whole;
  for (const at::Tensor& tensor : outside_slots(network))
    kept_whole.insert(tensor.unsafeGetTensorImpl());
  std::map<Identity, std::shared_ptr<ShardedParameter>> known;
  for (auto& old : std::exchange(parameters_, {}))
    known[old->parameter().unsafeGetTensorImpl()] = old;

  state_.shards = {};
  const auto plugins_group = meeting_first(lockstep_, shard_group_);
  std::vector<at::Tensor> others;
  Indices cut;
  for (const at::Tensor& parameter : parameters) {
    const Identity identity = parameter.unsafeGetTensorImpl();
    auto& sharded = known[identity];
    if (!sharded && !ShardedParameter::suits(parameter)) {
      others.push_back(parameter);
      continue;
    }
    if (!sharded) {
      sharded = std::make_shared<ShardedParameter>(
          parameter, plugins_group, cuts_parameters() && !kept_whole.contains(identity));
    }
    if (sharded->is_cut()) cut[identity] = parameters_.size();
    state_.shards.add(parameter, sharded->part(), sharded->shard(), sharded->is_cut());
    parameters_.push_back(sharded);
  }
  if (cuts_parameters() && cut.empty() && !parameters_.empty()) {
    throw ConfigError(
        "sharding stage 3 gathers each layer's weights as its slot is called, and this model has "
        "none in slots; build it from composer::nn::Layer, or use stage 2");
  }

  std::vector<ShardedWeights::Unit> units;
  for (nn::Slot* slot : nn::all_slots(network)) {
    ShardedWeights::Unit unit = unit_of(*slot, parameters_, cut, *shard_group_);
    if (unit.empty()) continue;
    wrappers_.push_back(std::make_shared<nn::Slot::Wrapper>(
        [this, number = units.size()](const at::Tensor& input, const nn::SideInputs& side,
                                      const nn::Slot::Call& call) {
          return weights_->call_whole(number, input,
                                      [&](const at::Tensor& x) { return call(x, side); });
        }));
    slot->wrap(wrappers_.back());
    units.push_back(std::move(unit));
  }
  weights_ = std::make_shared<ShardedWeights>(parameters_, std::move(units), *lockstep_,
                                              *shard_group_, state_.device);
  gradients_.emplace(parameters_, *lockstep_,
                     ShardedGradients::Options{.shard_group = *shard_group_,
                                               .replica_group = *replica_group_,
                                               .device = state_.device,
                                               .every_pass = stage_ >= 2,
                                               .on_arrival = [this](size_t index) {
                                                 weights_->gradient_arrived(index);
                                               }});
  return others;
}

}  // namespace composer::detail
