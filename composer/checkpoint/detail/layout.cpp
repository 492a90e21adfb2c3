#include <composer/checkpoint/detail/layout.h>

#include <algorithm>
#include <array>
#include <charconv>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::detail {
namespace {

constexpr std::string_view pointer_start = "composer checkpoint: ";
constexpr int64_t longest_pointer = 2048;
constexpr std::string_view rank_mark = "-rank";

bool is_or_becomes(std::string_view name, std::string_view file) {
  return name == file || (name.starts_with(file) && name.ends_with(draft_suffix));
}

}  // namespace

std::string file_of_rank(std::string_view file, int rank) {
  const size_t dot = file.find('.');
  return fmt::format("{}{}{}{}", file.substr(0, dot), rank_mark, rank, file.substr(dot));
}

bool is_checkpoint_file(std::string_view name) {
  int rank = 0;
  if (const size_t mark = name.find(rank_mark); mark != std::string_view::npos) {
    std::from_chars(name.data() + mark + rank_mark.size(), name.data() + name.size(), rank);
  }
  return is_or_becomes(name, manifest_file) ||
         std::ranges::any_of(std::array{model_file, state_file}, [&](std::string_view file) {
           return is_or_becomes(name, file) || is_or_becomes(name, file_of_rank(file, rank));
         });
}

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
