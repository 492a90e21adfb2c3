#include <composer/checkpoint/detail/layout.h>

#include <composer/base/error.h>
#include <composer/base/text.h>

namespace composer::detail {
namespace {

constexpr std::string_view pointer_start = "composer checkpoint: ";
constexpr int64_t longest_pointer = 2048;

}  // namespace

std::string pointer_text(std::string_view checkpoint_name) {
  return fmt::format("{}{}\n", pointer_start, checkpoint_name);
}

std::optional<std::string> read_pointer(Input& file) {
  if (file.size() > longest_pointer) return std::nullopt;
  const std::string text = file.read_text(0, file.size());
  if (!text.starts_with(pointer_start)) return std::nullopt;
  const std::string_view name = trim(std::string_view(text).substr(pointer_start.size()));
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string_view::npos) {
    throw DataError("{} does not point at a checkpoint beside it; name the checkpoint itself",
                    file.name());
  }
  return std::string(name);
}

}  // namespace composer::detail
