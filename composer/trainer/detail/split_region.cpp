#include <composer/trainer/detail/split_region.h>

#include <mutex>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <torch/autograd.h>

#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/kernels/detail/capsule.h>

namespace composer::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using Group = std::shared_ptr<ProcessGroup>;

/// A sum over the ranks in one direction, and nothing in the other.
struct SumOneWay : torch::autograd::Function<SumOneWay> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input, const Group& group,
                            bool now) {
    context->saved_data["group"] = kernels::detail::to_capsule(group);
    context->saved_data["now"] = now;
    if (!now) return input;
    at::Tensor sum = input.clone(at::MemoryFormat::Contiguous);
    group->sum(sum);
    return sum;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const auto& group = kernels::detail::from_capsule<Group>(context->saved_data["group"]);
    return {apply(gradients[0], group, !context->saved_data["now"].toBool()), {}, {}};
  }
};

}  // namespace

bool OwnDraws::begin(at::Device device, int rank) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  if (own_seed_ == generator.current_seed()) return false;
  const RandomKey key(generator.current_seed());
  own_seed_ = key.with(rank).bits();
  next_shared_seed_ = key.with("shared").bits();
  shared_ = generator.get_state();
  generator.set_current_seed(*own_seed_);
  unused_ = generator.get_state();
  return true;
}

void OwnDraws::end(at::Device device) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  if (own_seed_ != generator.current_seed()) return;
  // If nothing was drawn, the stream goes on as in one process. Otherwise it needs another seed,
  // since the next own ones follow from that.
  if (generator.get_state().equal(unused_)) {
    generator.set_state(shared_);
  } else {
    generator.set_current_seed(next_shared_seed_);
  }
}

SplitRegion::SplitRegion(const nn::Split& split, at::Tensor& bias, Group group)
    : group_(std::move(group)),
      outlet_(split.outlet->module()),
      bias_(bias),
      entrance_(std::make_shared<nn::Slot::Wrapper>(
          [this](const at::Tensor& input, const nn::SideInputs& side, const nn::Slot::Call& call) {
            return call(enter(input), side);
          })),
      exit_(std::make_shared<nn::Slot::Wrapper>(
          [this](const at::Tensor& input, const nn::SideInputs& side, const nn::Slot::Call& call) {
            return leave(input, side, call);
          })) {
  for (const nn::Split::Inlet& inlet : split.inlets) inlet.slot->wrap(entrance_);
  split.outlet->wrap(exit_);
  // This stays with the model, whose part of the units would give a result of the right shape.
  split.outlet->intercept(
      [alive = std::weak_ptr(exit_)](const at::Tensor& /*input*/, const at::Tensor& output) {
        if (!alive.expired()) return output;
        throw Error(
            "this model holds only one rank's part of its layers, and needs the Trainer that split "
            "it; load a checkpoint or an export into a new model");
      });
}

at::Tensor SplitRegion::enter(const at::Tensor& input) {
  if (draws_.begin(input.device(), group_->rank()) || !input.is_same(outside_)) {
    outside_ = input;
    inside_ = SumOneWay::apply(input, group_, /*now=*/false);
  }
  return inside_;
}

at::Tensor SplitRegion::leave(const at::Tensor& input, const nn::SideInputs& side,
                              const nn::Slot::Call& call) {
  outside_.reset();
  inside_.reset();
  draws_.end(input.device());
  // The bias is to count once, and not once for each rank.
  const at::Tensor bias = std::exchange(bias_, {});
  const auto put_back = c10::make_scope_exit([&] { bias_ = bias; });
  at::Tensor sum = SumOneWay::apply(call(input, side), group_, /*now=*/true);
  if (bias.defined()) sum.add_(bias);
  return sum;
}

}  // namespace composer::detail
