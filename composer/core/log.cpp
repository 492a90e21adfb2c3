#include <composer/core/log.h>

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

}  // namespace composer
