#include <tests/fuzz/safetensors_bytes.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

bool check_safetensors(std::string_view bytes) {
  const auto tensors = unless_refused<DataError>([&] { return from_safetensors(bytes); });
  if (!tensors) return false;
  require(are_identical(from_safetensors(to_safetensors(*tensors)), *tensors),
          "what was read can be written and read again");
  return true;
}

Seeds safetensors_seeds() { return files_in("tests/checkpoint", ".safetensors"); }

}  // namespace

const Target safetensors_target{check_safetensors, safetensors_seeds};

}  // namespace composer::fuzz
