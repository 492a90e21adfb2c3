#include <composer/datasets/detail/npy.h>

#include <ATen/ATen.h>

#include <tests/fuzz/memory_input.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_npy(std::string_view bytes) {
  MemoryInput file(bytes);
  int64_t offset = 0;
  const auto array = unless_refused<DataError>([&] {
    return detail::read_npy(file.name(), file.size(), [&](std::span<char> target) {
      file.read(offset, target);
      offset += std::ssize(target);
    });
  });
  if (!array) return false;
  require(offset == file.size(), "the whole file is read");
  require(array->is_contiguous() && array->nbytes() < bytes.size(), "the array is the file's size");
  return true;
}

Seeds npy_seeds() { return files_in("tests/datasets/arrays", ".npy"); }

}  // namespace

const Target npy_target{check_npy, npy_seeds};

}  // namespace composer::fuzz
