#include <tests/fuzz/safetensors_bytes.h>

namespace composer::fuzz {
namespace {

bool check(std::string_view bytes) {
  const auto tensors = unless_refused<DataError>([&] { return from_safetensors(bytes); });
  if (!tensors) return false;
  require(are_identical(from_safetensors(to_safetensors(*tensors)), *tensors),
          "what was read can be written and read again");
  return true;
}

Seeds seeds() { return files_in("tests/checkpoint", ".safetensors"); }

}  // namespace

const Target safetensors_target{check, seeds};

}  // namespace composer::fuzz
