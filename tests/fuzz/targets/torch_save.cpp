#include <composer/checkpoint/detail/torch_save.h>

#include <ATen/ATen.h>

#include <tests/fuzz/memory_input.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

/// The sanitizers cannot see LibTorch read past a storage, so this works out where a view ends.
void check_view(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  auto last = static_cast<double>(tensor.storage_offset());
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    require(tensor.stride(dim) >= 0, "no stride is negative");
    last += static_cast<double>(tensor.size(dim) - 1) * tensor.stride(dim);
  }
  require((last + 1) * tensor.element_size() <= tensor.storage().nbytes(),
          "a view lies within its storage");
}

bool check_torch_save(std::string_view bytes) {
  MemoryInput file(bytes);
  const bool recognised = detail::is_torch_save(file);
  const auto tensors = unless_refused<DataError>([&] { return detail::read_torch_save(file); });
  if (!tensors) return false;
  require(recognised, "a file that can be read is recognised");
  for (const auto& [name, tensor] : *tensors) {
    require(tensor.storage().nbytes() <= bytes.size(), "a storage is no larger than the file");
    check_view(tensor);
  }
  return true;
}

Seeds torch_save_seeds() { return files_in("tests/checkpoint/torch_save", ".pt"); }

}  // namespace

const Target torch_save_target{check_torch_save, torch_save_seeds};

}  // namespace composer::fuzz
