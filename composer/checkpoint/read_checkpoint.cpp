#include <exception>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include <ATen/ATen.h>
#include <crc32c/crc32c.h>

#include <composer/base/byte_size.h>
#include <composer/checkpoint/checkpoint.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/checkpoint/torch_save.h>

namespace composer {
namespace {

/// Sums a file that is read once, from start to end, and knows if reading itself failed.
class SummedInput : public Input {
 public:
  explicit SummedInput(Input& file) : file_(&file) {}

  std::string name() const override { return file_->name(); }
  int64_t size() const override { return file_->size(); }
  void read(int64_t offset, std::span<char> target) override {
    failed_ = true;
    file_->read(offset, target);
    failed_ = false;
    sum_ = crc32c::Extend(sum_, reinterpret_cast<const uint8_t*>(target.data()), target.size());
  }

  uint32_t sum() const { return sum_; }
  bool failed() const { return failed_; }

 private:
  Input* file_;
  uint32_t sum_ = 0;
  bool failed_ = false;
};

std::unique_ptr<Input> open_if_there(const std::string& location, const Progress& progress = {}) {
  return store_for(location)->open(location, progress);
}

std::unique_ptr<Input> open_part(const std::string& folder, std::string_view name,
                                 const Progress& progress) {
  const std::string location = join_location(folder, name);
  if (auto file = open_if_there(location, progress)) return file;
  throw DamagedCheckpoint("{} is missing", display_location(location));
}

NamedTensors read_verified(Input& file, const Manifest::File& expected) {
  if (file.size() != expected.bytes) {
    throw DamagedCheckpoint("{} is damaged: it has {} bytes, not {}", file.name(), file.size(),
                            expected.bytes);
  }
  SummedInput summed(file);
  try {
    NamedTensors tensors = read_safetensors(summed);
    if (summed.sum() == expected.crc32c) return tensors;
  } catch (const DataError&) {
    if (summed.failed()) throw;
  }
  throw DamagedCheckpoint("{} is damaged: its checksum does not match", file.name());
}

/// Hands out the pieces of a checkpoint, reading each file when it is first needed.
class PieceReader {
 public:
  PieceReader(std::string folder, const Manifest& manifest, Progress progress)
      : folder_(std::move(folder)), manifest_(&manifest), progress_(std::move(progress)) {}

  at::Tensor join(const Manifest::Tensor& tensor) {
    std::vector<at::Tensor> values;
    values.reserve(tensor.pieces.size());
    for (const Manifest::Piece& piece : tensor.pieces) values.push_back(take(piece, tensor.dtype));
    if (values.front().sizes() == tensor.shape) return values.front();

    at::Tensor whole = at::empty(tensor.shape, tensor.dtype);
    for (size_t i = 0; i < values.size(); ++i) {
      at::Tensor box = whole;
      for (int64_t dim = 0; dim < whole.dim(); ++dim) {
        box = box.narrow(dim, tensor.pieces[i].offset[dim], values[i].size(dim));
      }
      box.copy_(values[i]);
    }
    return whole;
  }

 private:
  at::Tensor take(const Manifest::Piece& piece, at::ScalarType dtype) {
    const auto [file, is_new] = files_.try_emplace(piece.file);
    if (is_new) {
      file->second = read_verified(*open_part(folder_, piece.file, progress_),
                                   manifest_->files.at(piece.file));
    }
    at::Tensor value = std::move(file->second[piece.key]);
    if (!value.defined() || value.sizes() != piece.shape || value.scalar_type() != dtype) {
      throw DamagedCheckpoint("{} does not hold '{}' as its manifest describes it",
                              display_location(join_location(folder_, piece.file)), piece.key);
    }
    return value;
  }

  std::string folder_;
  const Manifest* manifest_;
  Progress progress_;
  std::map<std::string, NamedTensors> files_;
};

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
      const auto name = detail::read_pointer(*file);
      if (!name) return Found{.file = std::move(file)};
      return Found{.folder = join_location(parent_location(location), *name)};
    }
  } catch (const DataError&) {
    // Or it may refuse a folder, and still serve the files in it.
    if (!location.starts_with("http")) throw;
    refusal = std::current_exception();
  }
  try {
    if (open_if_there(join_location(location, detail::manifest_file))) {
      return Found{behind_link(location)};
    }
  } catch (const DataError&) {
    if (!refusal) throw;
  }
  if (refusal) std::rethrow_exception(refusal);
  return std::nullopt;
}

Found find(const std::string& location, const Progress& progress) {
  if (auto found = look_at(location, progress)) return std::move(*found);
  if (auto found = look_at(join_location(location, "latest"), progress)) return std::move(*found);
  std::error_code ignored;
  if (!is_url(location) && !std::filesystem::exists(location, ignored)) {
    throw DataError("cannot read {}: there is no such file or folder", location);
  }
  throw DataError(
      "cannot read {}: it is neither a file of weights nor a folder with a checkpoint's {}",
      display_location(location), detail::manifest_file);
}

}  // namespace

std::optional<std::string> find_checkpoint(const std::string& location) {
  Found found = find(location, {});
  return found.file ? std::nullopt : std::optional(std::move(found.folder));
}

Manifest read_manifest(const std::string& folder) {
  const auto file = open_part(folder, detail::manifest_file, {});
  if (file->size() > max_manifest_bytes) {
    throw DamagedCheckpoint("{} is larger than the limit of {}", file->name(),
                            ByteSize{max_manifest_bytes}.to_string());
  }
  return parse_manifest(file->read_text(0, file->size()), file->name());
}

Checkpoint read_checkpoint(const std::string& location, const ReadOptions& options) {
  const auto [folder, file] = find(location, options.progress);
  Checkpoint checkpoint{.location = display_location(file ? location : folder)};
  if (file) {
    const bool pickled = is_torch_save(*file);
    for (auto& [name, tensor] : pickled ? read_torch_save(*file) : read_safetensors(*file)) {
      checkpoint.tensors[std::string(model_prefix) + name] = std::move(tensor);
    }
    return checkpoint;
  }
  const Manifest manifest = read_manifest(folder);
  checkpoint.info = manifest.info;
  PieceReader reader(folder, manifest, options.progress);
  for (const auto& [name, tensor] : manifest.tensors) {
    if (options.weights_only && !name.starts_with(model_prefix)) continue;
    checkpoint.tensors[name] = reader.join(tensor);
  }
  return checkpoint;
}

NamedTensors tensors_under(std::string_view prefix, const NamedTensors& tensors) {
  NamedTensors found;
  for (auto item = tensors.lower_bound(prefix);
       item != tensors.end() && item->first.starts_with(prefix); ++item) {
    found[item->first.substr(prefix.size())] = item->second;
  }
  return found;
}

}  // namespace composer
