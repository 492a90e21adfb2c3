#include <composer/checkpoint/detail/stored_tensors.h>

#include <algorithm>
#include <tuple>

#include <c10/util/accumulate.h>

#include <composer/checkpoint/detail/staging.h>
#include <composer/checkpoint/detail/table_names.h>

namespace composer::detail {
namespace {

using Sizes = std::vector<int64_t>;

/// The most that is held at once, of values that must be converted or cut on their way.
constexpr int64_t slice_bytes = int64_t{4} << 20;

bool overlaps(const Manifest::Piece& piece, const Sizes& offset, at::IntArrayRef shape) {
  for (size_t dim = 0; dim < offset.size(); ++dim) {
    const int64_t end = std::min(piece.offset[dim] + piece.shape[dim], offset[dim] + shape[dim]);
    if (end <= std::max(piece.offset[dim], offset[dim])) return false;
  }
  return true;
}

void fill(const at::Tensor& contiguous, Input& file, int64_t position) {
  file.read(position, {static_cast<char*>(contiguous.data_ptr()), contiguous.nbytes()});
  if (contiguous.scalar_type() == at::kBool && contiguous.view(at::kByte).max().item<int>() > 1) {
    throw DataError("{} holds a boolean that is neither 0 nor 1; save it again", file.name());
  }
}

/// Copies what a piece, whose values start at `position`, shares with the box `into` at `offset`.
void copy_overlap(Input& file, int64_t position, const Manifest::Piece& piece, at::ScalarType type,
                  const Sizes& offset, at::Tensor into) {
  Sizes start(offset.size());
  for (int64_t dim = 0; dim < into.dim(); ++dim) {
    const int64_t lead = piece.offset[dim] - offset[dim];
    into = into.slice(dim, std::max<int64_t>(lead, 0), lead + piece.shape[dim]);
    start[dim] = std::max<int64_t>(-lead, 0);
  }
  Sizes shape = piece.shape;
  if (into.dim() == 0) {
    into = into.unsqueeze(0);
    shape = {1};
    start = {0};
  }
  const int64_t row_bytes = c10::multiply_integers(shape.begin() + 1, shape.end()) *
                            static_cast<int64_t>(c10::elementSize(type));
  position += start.front() * row_bytes;
  const int64_t rows = shape.front() = into.size(0);
  if (into.sizes() == shape && into.scalar_type() == type && into.is_cpu() &&
      into.is_contiguous()) {
    fill(into, file, position);
    return;
  }

  const int64_t step = shape.front() = std::clamp<int64_t>(slice_bytes / row_bytes, 1, rows);
  const at::Tensor staged = staging_tensor(shape, type);
  for (int64_t row = 0; row < rows; row += step) {
    at::Tensor values = staged.slice(0, 0, rows - row);
    fill(values, file, position + (row * row_bytes));
    for (int64_t dim = 1; dim < into.dim(); ++dim) {
      values = values.narrow(dim, start[dim], into.size(dim));
    }
    into.slice(0, row, row + step).copy_(values);
  }
}

const std::string& name_of(const Checkpoint& checkpoint, const at::Tensor& stand_in) {
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.is_same(stand_in) && checkpoint.storage) return name;
  }
  throw Error("{} has a tensor without values", checkpoint.location);
}

}  // namespace

NamedTensors StoredTensors::read_rows(const RowsByName& wanted) {
  struct Box {
    Sizes offset;
    Sizes shape;
  };
  struct Read {
    const std::string* name;
    const Manifest::Piece* piece;
    int64_t position = 0;
  };
  std::map<std::string_view, Box> boxes;
  std::vector<Read> reads;
  for (const auto& [name, rows] : wanted) {
    const Manifest::Tensor& tensor = describe(name);
    Box& box = boxes[name] = {Sizes(tensor.shape.size()), tensor.shape};
    if (!box.shape.empty()) {
      box.offset.front() = rows.begin;
      box.shape.front() = rows.size();
    }
    for (const Manifest::Piece& piece : tensor.pieces) {
      if (overlaps(piece, box.offset, box.shape)) reads.push_back({&name, &piece});
    }
  }

  // All are found first, so that no more is allocated than the files really hold. Each file is then
  // read from its start to its end.
  const auto place = [](const Read& read) { return std::tie(read.piece->file, read.position); };
  std::ranges::sort(reads, {}, place);
  for (Read& read : reads) read.position = locate(*read.piece, describe(*read.name).dtype);
  std::ranges::sort(reads, {}, place);

  NamedTensors tensors;
  for (const auto& [name, rows] : wanted) {
    tensors[name] = staging_tensor(boxes[name].shape, describe(name).dtype);
  }
  for (const auto& [name, piece, position] : reads) {
    const at::Tensor& into = tensors[*name];
    copy_overlap(open(piece->file), position, *piece, into.scalar_type(), boxes[*name].offset,
                 into);
  }
  return tensors;
}

void StoredTensors::read_box(const std::string& name, const std::vector<int64_t>& offset,
                             const at::Tensor& into) {
  const Manifest::Tensor& tensor = describe(name);
  for (const Manifest::Piece& piece : tensor.pieces) {
    if (!overlaps(piece, offset, into.sizes())) continue;
    const int64_t position = locate(piece, tensor.dtype);
    copy_overlap(open(piece.file), position, piece, tensor.dtype, offset, into);
  }
}

bool is_deferred(Deferral deferral, std::string_view name, at::IntArrayRef shape,
                 at::ScalarType type) {
  if (deferral != Deferral::tables) return deferral == Deferral::all;
  return shape.size() == 2 && at::isFloatingType(type) &&
         (name.starts_with(table_learners_prefix) ||
          (name.starts_with(model_prefix) && table_of(name.substr(model_prefix.size()))));
}

at::Tensor values_of(const Checkpoint& checkpoint, const at::Tensor& tensor) {
  if (!tensor.is_meta()) return tensor;
  const std::string& name = name_of(checkpoint, tensor);
  return checkpoint.storage->read_rows({{name, all_rows(tensor.sizes().vec())}}).at(name);
}

void read_box(const Checkpoint& checkpoint, const at::Tensor& tensor,
              const std::vector<int64_t>& offset, const at::Tensor& into) {
  at::Tensor box = tensor;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    box = box.narrow(dim, offset.at(dim), into.size(dim));
  }
  if (tensor.is_meta()) {
    const std::string& name = name_of(checkpoint, tensor);
    checkpoint.storage->read_box(name, offset, into);
  } else {
    into.copy_(box);
  }
}

}  // namespace composer::detail
