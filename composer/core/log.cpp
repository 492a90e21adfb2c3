#include <composer/core/log.h>

#include <ATen/ATen.h>

#include <composer/base/error.h>

namespace composer {

LogValue::LogValue(const at::Tensor& scalar) {
  if (scalar.numel() != 1) {
    throw Error("only single numbers can be logged, but this tensor has {}; log its mean or norm",
                scalar.numel());
  }
  if (!scalar.is_cpu()) {
    // All in one form, so that many can be fetched at once.
    pending_ = scalar.detach().reshape({1}).to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  } else if (scalar.scalar_type() == at::kFloat) {
    number_ = *scalar.const_data_ptr<float>();
  } else {
    number_ = scalar.item<double>();
  }
}

void LogValue::fetch_together(std::span<LogValue* const> values) {
  std::vector<LogValue*> waiting;
  std::vector<at::Tensor> tensors;
  for (LogValue* value : values) {
    const at::Tensor& tensor = value->pending_;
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

}  // namespace composer
