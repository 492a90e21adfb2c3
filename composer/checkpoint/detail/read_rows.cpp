#include <composer/checkpoint/detail/read_rows.h>

#include <algorithm>
#include <optional>
#include <utility>

#include <crc32c/crc32c.h>

#include <composer/checkpoint/detail/staging.h>

namespace composer::detail {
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

NamedTensors read_verified(Input& file, const Manifest::File& expected, const RowsByName& wanted) {
  if (file.size() != expected.bytes) {
    throw DamagedCheckpoint("{} is damaged: it has {} bytes, not {}", file.name(), file.size(),
                            expected.bytes);
  }
  SummedInput summed(file);
  try {
    NamedTensors tensors = read_rows(summed, wanted);
    if (summed.sum() == expected.crc32c) return tensors;
  } catch (const DataError&) {
    if (summed.failed()) throw;
  }
  throw DamagedCheckpoint("{} is damaged: its checksum does not match", file.name());
}

/// Which of a piece's own rows are among these rows of its tensor. Unset if it is not needed.
std::optional<Share> overlap(const Manifest::Piece& piece, const Share& rows) {
  const Share own = all_rows(piece.shape);
  if (rows.size() == rows.total) return own;
  const int64_t begin = std::max<int64_t>(rows.begin - piece.offset.front(), 0);
  const int64_t end = std::min(rows.end - piece.offset.front(), own.total);
  return begin < end ? std::optional(Share{begin, end, own.total}) : std::nullopt;
}

std::vector<int64_t> with_rows(std::vector<int64_t> shape, const Share& rows) {
  if (!shape.empty()) shape.front() = rows.size();
  return shape;
}

/// Puts tensors together from their pieces, reading each file when it is first needed.
class PieceReader {
 public:
  PieceReader(std::string folder, const Manifest& manifest, const RowsByName& wanted,
              Progress progress)
      : folder_(std::move(folder)), manifest_(&manifest), progress_(std::move(progress)) {
    for (const auto& [name, rows] : wanted) {
      for (const Manifest::Piece& piece : manifest.tensors.at(name).pieces) {
        if (const auto needed = overlap(piece, rows)) wanted_[piece.file][piece.key] = *needed;
      }
    }
  }

  at::Tensor join(const Manifest::Tensor& tensor, const Share& rows) {
    // All are read first, so that no more is allocated than the files really hold.
    std::vector<std::pair<const Manifest::Piece*, at::Tensor>> found;
    for (const Manifest::Piece& piece : tensor.pieces) {
      if (overlap(piece, rows)) found.emplace_back(&piece, take(piece, tensor.dtype));
    }
    const std::vector<int64_t> shape = with_rows(tensor.shape, rows);
    if (!found.empty() && found.front().second.sizes() == shape) return found.front().second;

    at::Tensor joined = staging_tensor(shape, tensor.dtype);
    for (const auto& [piece, values] : found) {
      at::Tensor box = joined;
      for (int64_t dim = 0; dim < joined.dim(); ++dim) {
        const int64_t start = piece->offset[dim] - (dim == 0 ? rows.begin : 0);
        box = box.narrow(dim, std::max<int64_t>(start, 0), values.size(dim));
      }
      box.copy_(values);
    }
    return joined;
  }

 private:
  at::Tensor take(const Manifest::Piece& piece, at::ScalarType dtype) {
    const RowsByName& wanted = wanted_.at(piece.file);
    const auto [file, is_new] = files_.try_emplace(piece.file);
    if (is_new) {
      file->second = read_verified(*open_part(folder_, piece.file, progress_),
                                   manifest_->files.at(piece.file), wanted);
    }
    at::Tensor value = std::move(file->second[piece.key]);
    if (!value.defined() || value.sizes() != with_rows(piece.shape, wanted.at(piece.key)) ||
        value.scalar_type() != dtype) {
      throw DamagedCheckpoint("{} does not hold '{}' as its manifest describes it",
                              display_location(join_location(folder_, piece.file)), piece.key);
    }
    return value;
  }

  std::string folder_;
  const Manifest* manifest_;
  Progress progress_;
  /// Both by the file's name.
  std::map<std::string, RowsByName> wanted_;
  std::map<std::string, NamedTensors> files_;
};

}  // namespace

std::unique_ptr<Input> open_part(const std::string& folder, std::string_view name,
                                 const Progress& progress) {
  const std::string location = join_location(folder, name);
  if (auto file = store_for(location)->open(location, progress)) return file;
  throw DamagedCheckpoint("{} is missing", display_location(location));
}

NamedTensors read_rows(const std::string& folder, const Manifest& manifest,
                       const RowsByName& wanted, const Progress& progress) {
  PieceReader reader(folder, manifest, wanted, progress);
  NamedTensors tensors;
  for (const auto& [name, rows] : wanted) {
    tensors[name] = reader.join(manifest.tensors.at(name), rows);
  }
  return tensors;
}

}  // namespace composer::detail
