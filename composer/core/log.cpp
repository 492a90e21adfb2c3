#include <composer/core/log.h>

#include <composer/base/error.h>

namespace composer {

LogValue::LogValue(const at::Tensor& scalar) {
  if (scalar.numel() != 1) {
    throw Error("only single numbers can be logged, but this tensor has {}; log its mean or norm",
                scalar.numel());
  }
  if (!scalar.is_cpu()) {
    pending_ = scalar.detach().clone();
  } else if (scalar.scalar_type() == at::kFloat) {
    number_ = *scalar.const_data_ptr<float>();
  } else {
    number_ = scalar.item<double>();
  }
}

}  // namespace composer
