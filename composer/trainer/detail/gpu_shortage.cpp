#include <composer/trainer/detail/gpu_shortage.h>

#include <array>
#include <utility>

#include <fmt/format.h>

namespace composer::detail {
namespace {

/// Each library has its own words for memory that it has asked CUDA for, past the allocator.
constexpr auto refusals = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"CUDA error: out of memory", "CUDA"},
    {"CUDA driver error: out of memory", "CUDA"},
    {"CUBLAS_STATUS_ALLOC_FAILED", "cuBLAS"},
    {"CUDNN_STATUS_ALLOC_FAILED", "cuDNN"},
    {"CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "cuDNN"},
    {"CUFFT_ALLOC_FAILED", "cuFFT"},
    {"CUSOLVER_STATUS_ALLOC_FAILED", "cuSOLVER"},
});

/// Empty if either is missing.
std::string_view between(std::string_view text, std::string_view opening,
                         std::string_view closing) {
  const size_t start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  const size_t end = text.find(closing);
  return text.substr(0, end == std::string_view::npos ? 0 : end);
}

}  // namespace

std::optional<std::string> gpu_shortage(std::string_view message) {
  const auto says = [&](std::string_view words) {
    return message.find(words) != std::string_view::npos;
  };
  const auto wanted = between(message, "CUDA out of memory. Tried to allocate ", ". ");
  const auto held = between(message, "Of the allocated memory ", " is allocated");
  if (!wanted.empty() && !held.empty()) {
    return fmt::format("out of GPU memory: {} does not fit {}beside the {} in use", wanted,
                       says(" allowed; ") ? "within gpu_memory_limit " : "", held);
  }
  for (const auto& [words, library] : refusals) {
    if (says(words)) return fmt::format("out of GPU memory: {} got none for itself", library);
  }
  // LibTorch passes over each algorithm whose workspace does not fit, and reports only this.
  if (says("was unable to find an engine") || says("Unable to find a valid cuDNN algorithm")) {
    return "probably out of GPU memory: cuDNN has no algorithm that can run a convolution";
  }
  return std::nullopt;
}

}  // namespace composer::detail
