#include <algorithm>
#include <chrono>
#include <map>

#include <c10/util/accumulate.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/cli/command_line.h>
#include <composer/cli/printable.h>

namespace composer::cli {
namespace {

using Tensors = std::map<std::string, detail::Manifest::Tensor>;

void print_info(const detail::CheckpointInfo& info) {
  // The year 9999.
  constexpr int64_t latest_time = 253'402'300'799;
  const std::chrono::sys_seconds saved_at{
      std::chrono::seconds(std::min(info.saved_at, latest_time))};
  const Timestamp& time = info.time;
  fmt::print("Run      {}, seed {}{}\n", printable(info.run_name), info.seed,
             info.ranks > 1 ? fmt::format(", on {} ranks", info.ranks) : "");
  fmt::print("Saved    {:%F %T} UTC{}{}\n", saved_at, info.permanent ? ", kept for good" : "",
             info.weights_only ? ", weights only" : "");
  fmt::print("Time     epoch {}, batch {} ({} in the epoch), sample {}, token {}, {:.1f} s\n",
             time.epoch, time.batch, time.batch_in_epoch, time.sample, time.token,
             time.total_seconds);
  for (const auto& [name, hparams] : info.surgery) fmt::print("Needs    {}\n", printable(name));
  for (const auto& [name, value] : info.scores) {
    fmt::print("Score    {}  {:.6g}\n", printable(name), value);
  }
  fmt::print("\nHparams\n{}\n", printable(info.hparams));
}

void print_files(const detail::Manifest& manifest) {
  for (const auto& [name, file] : manifest.files) {
    fmt::print("File     {}, of {}\n", name, detail::format_bytes(file.bytes));
  }
}

void print_tensors(const Tensors& tensors) {
  size_t width = 0;
  double bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    width = std::max(width, name.size());
    bytes += 1.0 * c10::multiply_integers(tensor.shape) * c10::elementSize(tensor.dtype);
  }
  fmt::print("Tensors: {}, of {}\n", tensors.size(), detail::format_bytes(bytes));
  for (const auto& [name, tensor] : tensors) {
    const size_t pieces = tensor.pieces.size();
    fmt::print("{:<{}}  {:<8}  {}{}\n", printable(name), std::min<size_t>(width, 80),
               c10::getDtypeNames(tensor.dtype).first, tensor.shape,
               pieces > 1 ? fmt::format(" in {} pieces", pieces) : "");
  }
}

Tensors describe_weights(const std::string& location) {
  Tensors tensors;
  const detail::Checkpoint file =
      detail::read_checkpoint(location, {.defer = detail::Deferral::tables});
  for (const auto& [name, value] : detail::tensors_under(detail::model_prefix, file.tensors)) {
    tensors[name] = {value.scalar_type(), value.sizes().vec()};
  }
  return tensors;
}

}  // namespace

int inspect(const Registry& registry, const Words& words) {
  const CommandLine line(
      "inspect", "Shows a checkpoint's time, hparams and tensors, or those of a file of weights.",
      {{"verify", "Also read every tensor, and check the checksums"}}, words, "CHECKPOINT");
  if (line.print_help(registry)) return 0;
  const std::string location = detail::expand_home(line.operand());
  const auto folder = detail::find_checkpoint(location);
  if (!folder) {
    if (line.has("verify")) print_notice("only a checkpoint's folder has checksums to verify");
    print_tensors(describe_weights(location));
    return 0;
  }

  const detail::Manifest manifest = detail::read_manifest(*folder);
  if (line.has("verify"))
    detail::read_checkpoint(*folder, {.defer = detail::Deferral::tables, .verify = true});
  fmt::print("Folder   {}, format version {}{}\n", detail::display_location(*folder),
             detail::checkpoint_format_version, line.has("verify") ? ", verified" : "");
  print_files(manifest);
  print_info(manifest.info);
  print_tensors(manifest.tensors);
  return 0;
}

}  // namespace composer::cli
