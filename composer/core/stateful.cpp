#include <composer/core/stateful.h>

#include <composer/base/error.h>

namespace composer {

const at::Tensor& saved_tensor(const NamedTensors& saved, std::string_view name) {
  const auto found = saved.find(name);
  if (found == saved.end()) {
    throw DataError("the saved state has no '{}'; restore it into the run that saved it", name);
  }
  return found->second;
}

}  // namespace composer
