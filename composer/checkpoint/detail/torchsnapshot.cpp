#include <composer/checkpoint/detail/torchsnapshot.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/pickled_tensor.h>
#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/torch_zip.h>
#include <composer/checkpoint/detail/torchsnapshot_metadata.h>

namespace composer::detail {
namespace {

using Piece = TorchsnapshotMatrix::Piece;

constexpr int64_t snapshot_block_bytes = int64_t{8} << 20;

bool is_http(std::string_view location) {
  const std::string lower = to_lower(location);
  return lower.starts_with("http://") || lower.starts_with("https://");
}

/// A file's name comes from a key, and so may hold characters that mean something in a URL.
std::string locate(const std::string& folder, std::string_view file) {
  if (is_http(folder)) {
    std::string encoded;
    for (const unsigned char c : file) {
      const bool is_plain = c > ' ' && c < 0x7f && c != '%' && c != '?' && c != '#' && c != '\\';
      encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
    }
    return join_location(folder, encoded);
  }
  if (is_url(folder) && file.find('?') != std::string_view::npos) {
    throw DataError("cannot read {:?} in {}, as its name has a '?'; copy the snapshot to a disk",
                    file, display_location(folder));
  }
  return join_location(folder, file);
}

std::unique_ptr<Input> open_in(const std::string& folder, std::string_view file) {
  return store_for(folder)->open(locate(folder, file), {});
}

/// Where a piece and a part meet, along one dimension.
struct Overlap {
  int64_t in_piece;
  int64_t in_part;
  /// Not positive if they do not.
  int64_t size;
};

Overlap overlap_of(int64_t first, int64_t count, const Share& part) {
  const int64_t begin = std::max(first, part.begin);
  return {begin - first, begin - part.begin, std::min(first + count, part.end) - begin};
}

std::span<char> memory_of(const at::Tensor& tensor) {
  return {static_cast<char*>(tensor.data_ptr()), tensor.nbytes()};
}

class TorchsnapshotTable final : public SavedTable {
 public:
  TorchsnapshotTable(std::string folder, TorchsnapshotMatrix matrix)
      : folder_(std::move(folder)), matrix_(std::move(matrix)) {
    for (const Piece& piece : matrix_.pieces) {
      File& file = files_[piece.file];
      file.pieces.push_back(&piece);
      file.end_row = std::max(file.end_row, piece.first_row + piece.rows);
    }
  }

  int64_t rows() const override { return matrix_.rows; }
  int64_t columns() const override { return matrix_.columns; }
  at::ScalarType type() const override { return matrix_.type; }

 private:
  struct File {
    std::vector<const Piece*> pieces;
    int64_t end_row = 0;
    std::unique_ptr<Input> input;
  };

  void fill(const TablePart& part, const at::Tensor& into) const override {
    for (auto& [name, file] : files_) {
      for (const Piece* piece : file.pieces) copy_overlap(file, *piece, part, into);
      // Opening a file may download it, so it stays open for whoever reads on from here.
      if (file.end_row <= part.rows.end) file.input.reset();
    }
  }

  void copy_overlap(File& file, const Piece& piece, const TablePart& part,
                    const at::Tensor& into) const {
    const Overlap down = overlap_of(piece.first_row, piece.rows, part.rows);
    const Overlap across = overlap_of(piece.first_column, piece.columns, part.columns);
    if (down.size <= 0 || across.size <= 0) return;
    if (!file.input) file.input = open_in(folder_, piece.file);
    if (!file.input) throw damaged(piece, "is missing");
    const at::Tensor target =
        into.narrow(0, down.in_part, down.size).narrow(1, across.in_part, across.size);
    if (!piece.is_pickled) {
      stream(*file.input, piece, down.in_piece, across.in_piece, target);
      return;
    }
    if (unpickled_.piece != &piece) {
      // Never two at once.
      unpickled_ = {};
      unpickled_ = {&piece, unpickle(*file.input, piece)};
    }
    target.copy_(unpickled_.values.narrow(0, down.in_piece, down.size)
                     .narrow(1, across.in_piece, across.size));
  }

  DataError damaged(const Piece& piece, std::string_view fault) const {
    return DataError(
        "the snapshot {} is damaged: {:?}, which holds values of '{}', {}; copy it again",
        display_location(folder_), piece.file, matrix_.key, fault);
  }

  /// Fills `target` from a row and a column of the piece on.
  void stream(Input& file, const Piece& piece, int64_t row, int64_t column,
              const at::Tensor& target) const {
    const int64_t row_bytes = piece.columns * static_cast<int64_t>(c10::elementSize(type()));
    const int64_t start = piece.position.value_or(0);
    const int64_t end = start + (piece.rows * row_bytes);
    if (piece.position ? file.size() < end : file.size() != end) {
      throw damaged(piece, fmt::format("has {} bytes, but needs {}", file.size(), end));
    }
    const int64_t step = std::clamp<int64_t>(snapshot_block_bytes / row_bytes, 1, target.size(0));
    const at::Tensor room = staging_tensor({step, piece.columns}, type());
    for (int64_t done = 0; done < target.size(0); done += step) {
      const at::Tensor block = room.slice(0, 0, target.size(0) - done);
      file.read(start + ((row + done) * row_bytes), memory_of(block));
      target.narrow(0, done, block.size(0)).copy_(block.narrow(1, column, target.size(1)));
    }
  }

  /// All of the piece, since it may have any strides, and has one checksum.
  at::Tensor unpickle(Input& file, const Piece& piece) const {
    TorchZip zip(file);
    const Pickle pickle(zip.read_text("data.pkl"), file.name());
    const PickledTensor tensor = describe_tensor(matrix_.key, pickle.root(), file);
    const TorchZip::Record& record = zip.at(fmt::format("data/{}", tensor.storage.key));
    const auto width = static_cast<int64_t>(c10::elementSize(type()));
    if (tensor.type != type() || tensor.shape != std::vector{piece.rows, piece.columns} ||
        tensor.is_negative || record.size != tensor.storage.bytes || record.size % width != 0) {
      throw damaged(piece, "is not as the metadata describes it");
    }
    const at::Tensor storage = staging_tensor({record.size / width}, type());
    zip.read(record, memory_of(storage));
    return storage.as_strided(tensor.shape, tensor.strides, tensor.offset);
  }

  std::string folder_;
  TorchsnapshotMatrix matrix_;
  mutable std::map<std::string_view, File> files_;
  /// The last, which the next rows are likely to be in.
  mutable struct {
    const Piece* piece = nullptr;
    at::Tensor values;
  } unpickled_;
};

/// Whether a snapshot makes a folder of this name.
bool is_data_folder(std::string_view name) {
  constexpr auto shared =
      std::to_array<std::string_view>({"batched", "replicated", "replicated_sharded", "sharded"});
  return name.find_first_not_of("0123456789") == std::string_view::npos ||
         std::ranges::count(shared, name) > 0;
}

/// For a folder that has no metadata. Empty unless it looks like a snapshot, or holds some.
std::string explain_missing_metadata(const std::string& folder) {
  if (is_http(folder)) return {};
  std::vector<std::string> names = store_for(folder)->list(folder);
  std::erase_if(names, [](std::string_view name) { return name.starts_with('.'); });
  if (names.empty() || !std::ranges::all_of(names, is_data_folder)) return {};
  // Snapshots are named by their steps, so this puts the latest first.
  std::ranges::sort(names, std::greater(),
                    [](std::string_view name) { return std::pair(name.size(), name); });
  for (const std::string& name : names) {
    if (const std::string inner = join_location(folder, name);
        open_in(inner, torchsnapshot_metadata_file)) {
      return fmt::format("is a folder of snapshots; give one of them, such as {}",
                         display_location(inner));
    }
  }
  return fmt::format(
      "is an incomplete snapshot: it has no {}, which is written last, and which a copy may have "
      "left out as hidden; copy it again, or give another",
      torchsnapshot_metadata_file);
}

}  // namespace

bool is_torchsnapshot(const std::string& location) {
  try {
    return open_in(location, torchsnapshot_metadata_file) ||
           !explain_missing_metadata(location).empty();
  } catch (const DataError&) {
    // The location may be a file, and some servers forbid any path that they do not have.
    if (is_url(location)) return false;
    throw;
  }
}

std::unique_ptr<SavedTable> open_torchsnapshot_table(const std::string& location,
                                                     std::string_view name) {
  if (const auto metadata = open_in(location, torchsnapshot_metadata_file)) {
    return std::make_unique<TorchsnapshotTable>(location,
                                                find_torchsnapshot_matrix(*metadata, name));
  }
  if (const std::string reason = explain_missing_metadata(location); !reason.empty()) {
    throw DataError("{} {}", display_location(location), reason);
  }
  throw DataError("{} is not a snapshot; give the folder that holds {}", display_location(location),
                  torchsnapshot_metadata_file);
}

}  // namespace composer::detail
