#include <composer/run/detail/tuning/fingerprint.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <string_view>

#include <link.h>
#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/machine.h>
#include <composer/checkpoint/detail/manifest_fields.h>
#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/dump.h>
#include <composer/kernels/detail/gpu_memory.h>
#include <composer/run/detail/uses_gpu.h>

namespace composer::detail {
namespace {

/// These change which trials run, or what follows them, but no result. Any other key counts.
constexpr auto steering_keys = std::to_array<std::string_view>(
    {"tuning.enable", "tuning.run_after_tuning", "tuning.max_num_trial", "tuning.early_stop",
     "tuning.prune", "tuning.debug", "tuning.project_dir"});
/// The files under these are read. Those under others may be written.
constexpr auto input_sections =
    std::to_array<std::string_view>({"model.", "train_dataset.", "val_dataset.", "evaluators."});

std::string file_identity(const std::filesystem::path& file) {
  std::error_code ignored;
  return fmt::format("{} {}\n", file_size(file, ignored),
                     last_write_time(file, ignored).time_since_epoch().count());
}

/// The program, and the libraries that hold this code and LibTorch.
std::string build_identity(const std::string& program) {
  std::string text = file_identity(program);
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* out) {
        const std::string name = std::filesystem::path(library->dlpi_name).filename();
        if (name.starts_with("libcomposer") || name.starts_with("libtorch")) {
          *static_cast<std::string*>(out) += file_identity(library->dlpi_name);
        }
        return 0;
      },
      &text);
  return text;
}

std::string machine_identity() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), HOST_NAME_MAX);
  return fmt::format("{} {} {}", host.data(), cpu_name(), available_cpus());
}

std::string gpu_identity(const RunHparams& run) {
  return uses_gpu(run) ? fmt::format(" {} {}", gpu_count(), gpu_name({gpu_type(), 0})) : "";
}

/// Of a folder only its presence counts, since it may also be where the run writes.
std::string input_identity(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_regular_file(path, ignored)) return file_identity(path);
  return is_directory(path, ignored) ? "folder\n" : "";
}

std::string run_identity(const RunHparams& run) {
  // Relative paths start from here.
  std::string text = std::filesystem::current_path().string() + "\n";
  for (const auto& library : run.plugins) text += file_identity(library);
  for (const auto& leaf : flatten_yaml(dump(run), "the run")) {
    const std::string& key = leaf.first;
    if (std::ranges::count(steering_keys, key) > 0) continue;
    text += fmt::format("{} {}\n", key, leaf.second);
    const auto holds_key = [&](std::string_view section) { return key.starts_with(section); };
    if (std::ranges::any_of(input_sections, holds_key)) {
      text += input_identity(expand_home(leaf.second));
    }
  }
  return text;
}

}  // namespace

std::string fingerprint(const RunHparams& run, const std::string& program) {
  return checksum_text(run_identity(run) + build_identity(program) + machine_identity() +
                       gpu_identity(run));
}

}  // namespace composer::detail
