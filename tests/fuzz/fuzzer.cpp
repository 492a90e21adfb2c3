// libFuzzer's entry points, for the target that the build names. scripts/fuzz runs them.
#include <cstdint>
#include <cstdlib>

#include <composer/base/detail/files.h>

#include <tests/fuzz/target.h>

using namespace composer;

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* corpus = std::getenv("FUZZ_CORPUS")) {
    for (int number = 0; const std::string& seed : fuzz::FUZZ_TARGET.seeds()) {
      composer::detail::write_file(fmt::format("{}/seed-{}", corpus, number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::FUZZ_TARGET.check({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
