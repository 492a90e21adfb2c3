#include <composer/distributed/detail/sharded_weights.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/function.h>

namespace composer::detail {
namespace {

/// Calls `action` just before the backward pass goes through the operation that made the tensor.
template <class Action>
void before_backward_of(const at::Tensor& tensor, Action action) {
  tensor.register_hook([action = std::move(action)](const at::Tensor& /*gradient*/) { action(); });
}

/// An in-place change of a view would drop the view's hooks, but never those of its base.
at::Tensor lasting(const at::Tensor& tensor) {
  return tensor.is_view() && tensor._base().grad_fn() ? at::Tensor(tensor._base()) : tensor;
}

}  // namespace

ShardedWeights::ShardedWeights(ShardedParameters parameters, std::vector<Unit> units,
                               Lockstep& lockstep, ProcessGroup& shard_group, at::Device device)
    : parameters_(std::move(parameters)),
      units_(std::move(units)),
      lockstep_(lockstep),
      exchange_(shard_group, whole_bytes(parameters_), device),
      readers_(parameters_.size()) {
  if (units_.empty()) return;
  lockstep_.offer(Errand::gather_weights,
                  [this](int64_t unit) { exchange_.gather(rows_of(unit)); });
}

ShardedWeights::~ShardedWeights() { lockstep_.offer(Errand::gather_weights, nullptr); }

void ShardedWeights::spread_updates() {
  std::vector<RowExchange::Rows> rows;
  for (const auto& parameter : parameters_) {
    if (parameter->is_cut() || !parameter->part().grad().defined()) continue;
    rows.push_back(
        {parameter->parameter().detach(), parameter->own(), parameter->shard().rows.total});
  }
  exchange_.gather(rows);
}

at::Tensor ShardedWeights::call_whole(size_t unit, const at::Tensor& input, const Call& call) {
  for (const size_t index : units_[unit]) ++readers_[index].calls;
  const auto leave = c10::make_scope_exit([&] {
    for (const size_t index : units_[unit]) --readers_[index].calls;
    close_unread(units_[unit]);
  });
  open(unit, Place::forward(static_cast<int64_t>(unit)));

  const auto source = input.defined() ? input.grad_fn() : nullptr;
  const auto inside = std::make_shared<bool>(false);
  if (source && at::GradMode::is_enabled()) {
    before_backward_of(input, [self = weak_from_this(), unit, inside] {
      if (const auto weights = self.lock(); weights && std::exchange(*inside, false)) {
        weights->leave_backward(unit);
      }
    });
  }

  at::Tensor output = call(input);
  const auto holds_output = [&](size_t index) {
    return output.is_alias_of(parameters_[index]->parameter());
  };
  if (std::ranges::any_of(units_[unit], holds_output)) output = output.clone();
  if (output.grad_fn() && output.grad_fn() != source) hook_backward(unit, output, inside);
  return output;
}

void ShardedWeights::hook_backward(size_t unit, const at::Tensor& output,
                                   const std::shared_ptr<bool>& inside) {
  before_backward_of(lasting(output), [self = weak_from_this(), unit, inside] {
    // It may be inside already, if an earlier pass through this graph has ended in the unit.
    *inside = true;
    if (const auto weights = self.lock()) weights->enter_backward(unit);
  });
}

void ShardedWeights::enter_backward(size_t unit) {
  for (const size_t index : units_[unit]) {
    readers_[index].gradient = parameters_[index]->parameter().requires_grad();
    if (!readers_[index].gradient) ++readers_[index].backward_calls;
  }
  open(unit, Place::backward(static_cast<int64_t>(unit)));
}

void ShardedWeights::leave_backward(size_t unit) {
  for (const size_t index : units_[unit]) {
    readers_[index].backward_calls = std::max(readers_[index].backward_calls - 1, 0);
  }
  close_unread(units_[unit]);
}

void ShardedWeights::gradient_arrived(size_t index) {
  readers_[index].gradient = false;
  close_unread({index});
}

void ShardedWeights::finish_pass() {
  std::ranges::fill(readers_, Readers{});
  for (const auto& parameter : parameters_) {
    if (parameter->is_open()) parameter->close();
  }
}

void ShardedWeights::open(size_t unit, Place place) {
  const auto is_open = [&](size_t index) { return parameters_[index]->is_open(); };
  if (std::ranges::all_of(units_[unit], is_open)) return;

  std::vector<RowExchange::Rows> rows = rows_of(unit);
  for (size_t i = 0; i < rows.size(); ++i) {
    ShardedParameter& parameter = *parameters_[units_[unit][i]];
    if (!parameter.is_open()) rows[i].whole = parameter.open();
  }
  lockstep_.run(Errand::gather_weights, static_cast<int64_t>(unit), place,
                [&] { exchange_.gather(rows); });
}

void ShardedWeights::close_unread(const Unit& unit) {
  for (const size_t index : unit) {
    const auto& [calls, gradient, backward_calls] = readers_[index];
    if (calls == 0 && !gradient && backward_calls == 0 && parameters_[index]->is_open()) {
      parameters_[index]->close();
    }
  }
}

std::vector<RowExchange::Rows> ShardedWeights::rows_of(size_t unit) const {
  std::vector<RowExchange::Rows> rows;
  rows.reserve(units_[unit].size());
  for (const size_t index : units_[unit]) {
    rows.push_back(
        {.own = parameters_[index]->own(), .count = parameters_[index]->shard().rows.total});
  }
  return rows;
}

}  // namespace composer::detail
