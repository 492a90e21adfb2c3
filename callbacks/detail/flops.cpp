#include <composer/callbacks/detail/flops.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <string_view>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

using Inputs = c10::ArrayRef<const c10::IValue>;

/// The gradient of each factor of a product takes as much work as the product.
Flops product(double multiplies, bool left_learns, bool right_learns) {
  const int gradients = at::GradMode::is_enabled() ? int{left_learns} + int{right_learns} : 0;
  return {2 * multiplies, 2 * multiplies * gradients};
}

Flops product(double multiplies, const at::Tensor& left, const at::Tensor& right) {
  return product(multiplies, left.requires_grad(), right.requires_grad());
}

double count(const at::Tensor& tensor) { return static_cast<double>(tensor.numel()); }

double rows(const at::Tensor& tensor) {
  return tensor.dim() == 0 || tensor.numel() == 0 ? 0 : count(tensor) / tensor.size(-1);
}

template <size_t First>
Flops matrix_product(Inputs inputs) {
  const at::Tensor& left = inputs[First].toTensor();
  const at::Tensor& right = inputs[First + 1].toTensor();
  return product(count(left) * (right.dim() > 1 ? right.size(-1) : 1), left, right);
}

Flops linear(Inputs inputs) {
  const at::Tensor& input = inputs[0].toTensor();
  const at::Tensor& weight = inputs[1].toTensor();
  return product(rows(input) * count(weight), input, weight);
}

/// A stride, padding or dilation is one number, or one for each axis.
int64_t along(const c10::IValue& setting, int64_t axis) {
  if (setting.isInt()) return setting.toInt();
  const auto values = setting.toDimVector();
  return values[std::min<size_t>(axis, values.size() - 1)];
}

/// The inputs are input, weight, bias, stride, padding, dilation and, perhaps, transposed.
Flops convolution(Inputs inputs) {
  const at::Tensor& input = inputs[0].toTensor();
  const at::Tensor& weight = inputs[1].toTensor();
  const int64_t axes = weight.dim() - 2;
  if (axes < 1 || input.dim() <= axes) return {};
  const bool transposed = inputs.size() > 6 && inputs[6].toBool();
  // Every weight is used once at each position of the output, or of a transposed one's input.
  double positions = input.dim() == weight.dim() ? input.size(0) : 1;
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t size = input.size(axis - axes);
    const int64_t reach = along(inputs[5], axis) * (weight.size(axis - axes) - 1);
    const int64_t stride = std::max<int64_t>(along(inputs[3], axis), 1);
    const int64_t steps = (size + (2 * along(inputs[4], axis)) - reach - 1) / stride;
    positions *= transposed ? size : steps + 1;
  }
  return product(positions * count(weight), input, weight);
}

Flops attention(Inputs inputs) {
  const at::Tensor& query = inputs[0].toTensor();
  const at::Tensor& key = inputs[1].toTensor();
  const at::Tensor& value = inputs[2].toTensor();
  if (query.dim() < 2 || key.dim() < 2 || value.dim() < 2) return {};
  const double pairs = rows(query) * key.size(-2);
  const Flops scores = product(pairs * query.size(-1), query, key);
  const Flops mix = product(pairs * value.size(-1), scores.backward > 0, value.requires_grad());
  return {scores.forward + mix.forward, scores.backward + mix.backward};
}

/// Every matrix of the last list is used once for each step of each sequence.
Flops recurrence(Inputs inputs) {
  const auto lists = [](const c10::IValue& input) { return input.isTensorList(); };
  double weights = 0;
  bool learns = false;
  for (const at::Tensor& weight :
       std::ranges::find_if(std::views::reverse(inputs), lists)->toTensorVector()) {
    if (weight.dim() == 2) weights += count(weight);
    learns = learns || weight.requires_grad();
  }
  const at::Tensor& input = inputs[0].toTensor();
  return product(rows(input) * weights, learns || input.requires_grad(), learns);
}

struct Tally {
  double flops = 0;
  /// The counted operators that are running. What they call is part of them.
  int depth = 0;
};
thread_local Tally tally;

struct Counted : at::ObserverContext {};

std::unique_ptr<at::ObserverContext> start_counting(const at::RecordFunction& call) {
  const Flops flops = flops_of(call);
  if (flops.forward == 0) return nullptr;
  if (tally.depth++ == 0) tally.flops += flops.forward + flops.backward;
  return std::make_unique<Counted>();
}

void finish_counting(const at::RecordFunction& /*call*/, at::ObserverContext* counted) {
  if (counted != nullptr) --tally.depth;
}

}  // namespace

Flops flops_of(const at::RecordFunction& call) {
  static const std::map<std::string_view, Flops (*)(Inputs)> formulas{
      {"aten::mm", matrix_product<0>},      {"aten::bmm", matrix_product<0>},
      {"aten::mv", matrix_product<0>},      {"aten::addmm", matrix_product<1>},
      {"aten::baddbmm", matrix_product<1>}, {"aten::addmv", matrix_product<1>},
      {"aten::convolution", convolution},   {"aten::scaled_dot_product_attention", attention},
      {"aten::lstm", recurrence},           {"aten::gru", recurrence},
      {"aten::rnn_relu", recurrence},       {"aten::rnn_tanh", recurrence},
      {"composer::linear", linear},         {"composer::conv2d", convolution}};
  const auto formula = formulas.find(call.name());
  if (formula == formulas.end() || call.inputs().empty()) return {};
  return formula->second(call.inputs());
}

FlopCounter::FlopCounter()
    : earlier_(tally.flops),
      handle_(at::addThreadLocalCallback(at::RecordFunctionCallback(start_counting, finish_counting)
                                             .needsInputs(true)
                                             .scopes({at::RecordScope::FUNCTION}))) {}

FlopCounter::~FlopCounter() { at::removeCallback(handle_); }

double FlopCounter::total() const { return tally.flops - earlier_; }

}  // namespace composer::detail
