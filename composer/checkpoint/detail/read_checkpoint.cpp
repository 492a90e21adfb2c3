#include <exception>
#include <filesystem>
#include <memory>
#include <utility>

#include <composer/base/byte_size.h>
#include <composer/checkpoint/detail/checkpoint.h>
#include <composer/checkpoint/detail/checkpoint_files.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/torchsnapshot.h>

namespace composer::detail {
namespace {

std::unique_ptr<Input> open_if_there(const std::string& location, const Progress& progress = {}) {
  return store_for(location)->open(location, progress);
}

/// What is at a location: a checkpoint's folder, or else a file.
struct Found {
  std::string folder;
  std::unique_ptr<Input> file;
};

/// A web server may answer for a folder with a page.
bool is_web_page(Input& file) {
  const std::string start = file.read_text(0, std::min<int64_t>(file.size(), 5));
  return start == "<!DOC" || start == "<!doc" || start == "<html" || start == "<?xml";
}

/// A live run may move `latest` between the reading of one file and the next.
std::string behind_link(const std::string& location) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::read_symlink(location, error);
  return error ? location : (parent_location(location) / target).string();
}

std::optional<Found> look_at(const std::string& location, const Progress& progress) {
  std::exception_ptr refusal;
  try {
    if (auto file = open_if_there(location, progress); file && !is_web_page(*file)) {
      const auto name = read_pointer(*file);
      if (!name) return Found{.file = std::move(file)};
      return Found{.folder = join_location(parent_location(location), *name)};
    }
  } catch (const DataError&) {
    // Or it may refuse a folder, and still serve the files in it.
    if (!location.starts_with("http")) throw;
    refusal = std::current_exception();
  }
  try {
    if (open_if_there(join_location(location, manifest_file))) {
      return Found{behind_link(location)};
    }
  } catch (const DataError&) {
    if (!refusal) throw;
  }
  if (refusal) std::rethrow_exception(refusal);
  return std::nullopt;
}

/// Such a file would otherwise be taken for damaged weights.
void check_is_no_index(const std::string& location) {
  const std::string shown = display_location(location);
  const std::string name = std::filesystem::path(shown).filename();
  if (name != manifest_file && name != torchsnapshot_metadata_file) return;
  throw DataError("cannot read {}: it only lists tensors; give the folder that holds it", shown);
}

Found find(const std::string& location, const Progress& progress) {
  check_is_no_index(location);
  if (auto found = look_at(location, progress)) return std::move(*found);
  if (auto found = look_at(join_location(location, "latest"), progress)) return std::move(*found);
  std::error_code ignored;
  const std::filesystem::path folder = is_url(location) ? "" : location;
  if (!folder.empty() && exists(folder / "config.yaml", ignored)) {
    if (auto found = look_at(folder / "checkpoints/latest", progress)) return std::move(*found);
    throw DataError(
        "cannot read {}: it is a run's folder with no checkpoints; give the run's save_folder, or "
        "train again with one",
        location);
  }
  if (!is_url(location) && !std::filesystem::exists(location, ignored)) {
    throw DataError("cannot read {}: there is no such file or folder", location);
  }
  if (is_torchsnapshot(location)) {
    throw DataError(
        "cannot read {}: it is a folder of torchsnapshot's, of which only embedding tables are "
        "read; give it to a table as pretrained, or to export with --table",
        display_location(location));
  }
  if (!is_url(location) && open_if_there(join_location(location, "__0_0.distcp"))) {
    throw DataError(
        "cannot read {0}: it is a folder of torch.distributed.checkpoint's; make one file of it "
        "with `python -m torch.distributed.checkpoint.format_utils dcp_to_torch {0} FILE.pt`",
        location);
  }
  throw DataError(
      "cannot read {}: it is neither a file of weights nor a folder with a checkpoint's {}",
      display_location(location), manifest_file);
}

}  // namespace

std::optional<std::string> find_checkpoint(const std::string& location) {
  Found found = find(location, {});
  return found.file ? std::nullopt : std::optional(std::move(found.folder));
}

Manifest read_manifest(const std::string& folder) {
  const auto file = open_part(folder, manifest_file, {});
  if (file->size() > max_manifest_bytes) {
    throw DamagedCheckpoint("{} is larger than the limit of {}", file->name(),
                            ByteSize{max_manifest_bytes}.to_string());
  }
  return parse_manifest(file->read_text(0, file->size()), file->name());
}

Checkpoint read_file_or_folder(const std::string& location, const ReadOptions& options,
                               const std::function<Checkpoint(const std::string&)>& read_folder) {
  auto [folder, file] = find(location, options.progress);
  return file ? read_weights_file(location, std::move(file), options.defer) : read_folder(folder);
}

Checkpoint read_checkpoint(const std::string& location, const ReadOptions& options) {
  return read_file_or_folder(location, options, [&](const std::string& folder) {
    const auto files =
        std::make_shared<CheckpointFiles>(folder, read_manifest(folder), options.progress);
    Checkpoint checkpoint = read_folder(files, options);
    if (options.verify && checkpoint.storage) files->verify(0, 1);
    return checkpoint;
  });
}

NamedTensors tensors_under(std::string_view prefix, const NamedTensors& tensors) {
  NamedTensors found;
  for (auto item = tensors.lower_bound(prefix);
       item != tensors.end() && item->first.starts_with(prefix); ++item) {
    found[item->first.substr(prefix.size())] = item->second;
  }
  return found;
}

}  // namespace composer::detail
