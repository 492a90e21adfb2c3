#include <composer/core/detail/log_values.h>

#include <vector>

#include <ATen/ATen.h>

namespace composer::detail {
namespace {

const at::Tensor& pending_of(const LogValue& value);

/// The tensor is no part of LogValue's public face. Only an explicit instantiation may name it.
template <at::Tensor LogValue::* member>
struct Pending {
  friend const at::Tensor& pending_of(const LogValue& value) { return value.*member; }
};
template struct Pending<&LogValue::pending_>;

}  // namespace

void fetch_together(std::span<LogValue* const> values) {
  std::vector<LogValue*> waiting;
  std::vector<at::Tensor> tensors;
  for (LogValue* value : values) {
    const at::Tensor& tensor = pending_of(*value);
    if (!tensor.defined() || (!tensors.empty() && tensor.device() != tensors.front().device()))
      continue;
    waiting.push_back(value);
    tensors.push_back(tensor);
  }
  if (tensors.empty()) return;
  const at::Tensor numbers = at::cat(tensors).cpu();
  const auto* number = numbers.const_data_ptr<double>();
  for (LogValue* value : waiting) *value = *number++;
}

}  // namespace composer::detail
