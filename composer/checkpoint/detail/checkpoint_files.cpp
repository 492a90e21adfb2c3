#include <composer/checkpoint/detail/checkpoint_files.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <crc32c/crc32c.h>

#include <composer/checkpoint/detail/file_measure.h>
#include <composer/checkpoint/detail/manifest_fields.h>

namespace composer::detail {
namespace {

/// Each holds a block, and a checkpoint may have thousands.
constexpr size_t most_open_files = 16;

DamagedCheckpoint altered(const Input& file) {
  return DamagedCheckpoint("{} is damaged: its checksum does not match", file.name());
}

/// A large file that has only one checksum is read once for that, and to learn its blocks'.
std::vector<uint32_t> block_sums_of(Input& file, const Manifest::File& expected) {
  if (!expected.block_crc32c.empty()) return expected.block_crc32c;
  if (expected.bytes <= checksum_block_bytes) return {expected.crc32c};
  FileMeasure measure;
  for (int64_t start = 0; start < expected.bytes; start += checksum_block_bytes) {
    measure.add(file.read_text(start, std::min(checksum_block_bytes, expected.bytes - start)));
  }
  Manifest::File found = measure.result();
  if (found.crc32c != expected.crc32c) throw altered(file);
  return std::move(found.block_crc32c);
}

/// Whole blocks go straight to their target. The last one that was needed in part is kept.
class VerifiedInput : public Input {
 public:
  VerifiedInput(std::unique_ptr<Input> file, std::span<const uint32_t> block_sums)
      : file_(std::move(file)), block_sums_(block_sums) {}

  std::string name() const override { return file_->name(); }
  int64_t size() const override { return file_->size(); }

  void read(int64_t offset, std::span<char> target) override {
    if (std::ssize(target) > size() - offset) throw DataError("{} is too short", name());
    while (!target.empty()) {
      const int64_t count = read_some(offset, target);
      offset += count;
      target = target.subspan(count);
    }
  }

 private:
  int64_t read_some(int64_t offset, std::span<char> target) {
    const int64_t start = offset / checksum_block_bytes * checksum_block_bytes;
    if (offset == start && std::ssize(target) >= checksum_block_bytes) {
      const int64_t count = std::ssize(target) / checksum_block_bytes * checksum_block_bytes;
      read_blocks(start, target.first(count));
      return count;
    }
    if (kept_start_ != start) {
      kept_start_.reset();
      kept_.resize(std::min(checksum_block_bytes, size() - start));
      read_blocks(start, kept_);
      kept_start_ = start;
    }
    return static_cast<int64_t>(kept_.copy(target.data(), target.size(), offset - start));
  }

  void read_blocks(int64_t start, std::span<char> target) {
    file_->read(start, target);
    for (int64_t done = 0; done < std::ssize(target); done += checksum_block_bytes) {
      const int64_t count = std::min(checksum_block_bytes, std::ssize(target) - done);
      if (crc32c::Crc32c(&target[done], count) !=
          block_sums_[(start + done) / checksum_block_bytes]) {
        throw altered(*this);
      }
    }
  }

  std::unique_ptr<Input> file_;
  std::span<const uint32_t> block_sums_;
  std::string kept_;
  std::optional<int64_t> kept_start_;
};

}  // namespace

CheckpointFiles::CheckpointFiles(std::string folder, Manifest manifest, Progress progress)
    : StoredTensors(std::move(folder)),
      manifest_(std::move(manifest)),
      progress_(std::move(progress)) {}

std::string CheckpointFiles::fingerprint() const { return checksum_text(manifest_text(manifest_)); }

void CheckpointFiles::verify(int part, int parts) {
  std::vector<std::pair<const std::string*, int64_t>> blocks;
  for (const auto& [name, file] : manifest_.files) {
    for (int64_t start = 0; start < file.bytes; start += checksum_block_bytes) {
      blocks.emplace_back(&name, start);
    }
  }
  const Share own = share_of(std::ssize(blocks), part, parts);
  for (const auto& [name, start] : std::span(blocks).subspan(own.begin, own.size())) {
    // One byte brings its whole block.
    open(*name).read_text(start, 1);
  }
}

const Manifest::Tensor& CheckpointFiles::describe(const std::string& name) const {
  return manifest_.tensors.at(name);
}

int64_t CheckpointFiles::locate(const Manifest::Piece& piece, at::ScalarType type) {
  if (!headers_.contains(piece.file)) {
    std::map<std::string, FiledTensor> listed;
    scan_safetensors(open(piece.file), [&](const FiledTensor& tensor) {
      listed.emplace(tensor.name, tensor);
      return true;
    });
    headers_[piece.file] = std::move(listed);
  }
  const auto& header = headers_.at(piece.file);
  const auto found = header.find(piece.key);
  if (found == header.end() || found->second.shape != piece.shape || found->second.type != type) {
    throw DamagedCheckpoint("{} does not hold '{}' as its manifest describes it",
                            display_location(join_location(location(), piece.file)), piece.key);
  }
  return found->second.locate();
}

Input& CheckpointFiles::open(const std::string& file) {
  if (const auto found = open_.find(file); found != open_.end()) return *found->second;
  if (open_.size() == most_open_files) open_.clear();
  std::unique_ptr<Input> input = open_part(location(), file, progress_);
  const Manifest::File& expected = manifest_.files.at(file);
  if (input->size() != expected.bytes) {
    throw DamagedCheckpoint("{} is damaged: it has {} bytes, not {}", input->name(), input->size(),
                            expected.bytes);
  }
  if (!block_sums_.contains(file)) block_sums_.emplace(file, block_sums_of(*input, expected));
  auto verified = std::make_unique<VerifiedInput>(std::move(input), block_sums_.at(file));
  return *open_.emplace(file, std::move(verified)).first->second;
}

Checkpoint read_folder(const std::shared_ptr<CheckpointFiles>& files, const ReadOptions& options,
                       RowsByName rows) {
  Checkpoint checkpoint{.location = display_location(files->location()),
                        .info = files->manifest().info,
                        .rows = rows};
  for (const auto& [name, tensor] : files->manifest().tensors) {
    if (options.weights_only && !name.starts_with(model_prefix)) continue;
    if (is_deferred(options.defer, name, tensor.shape, tensor.dtype)) {
      checkpoint.tensors[name] = stand_in(tensor.shape, tensor.dtype);
      checkpoint.storage = files;
    } else {
      rows.try_emplace(name, all_rows(tensor.shape));
    }
  }
  checkpoint.tensors.merge(files->read_rows(rows));
  return checkpoint;
}

std::unique_ptr<Input> open_part(const std::string& folder, std::string_view name,
                                 const Progress& progress) {
  const std::string location = join_location(folder, name);
  if (auto file = store_for(location)->open(location, progress)) return file;
  throw DamagedCheckpoint("{} is missing", display_location(location));
}

}  // namespace composer::detail
