#include <composer/checkpoint/detail/torchsnapshot_metadata.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <nlohmann/json.hpp>

#include <composer/base/byte_size.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/dtypes.h>
#include <composer/checkpoint/detail/torchsnapshot_keys.h>
#include <composer/hparams/detail/yaml_as_json.h>

namespace composer::detail {
namespace {

using Json = nlohmann::json;
using Pair = std::array<int64_t, 2>;
using Piece = TorchsnapshotMatrix::Piece;

/// Sizes and offsets stay below this, so that their sums cannot overflow.
constexpr uint64_t max_snapshot_count = uint64_t{1} << 60;

constexpr auto table_dtypes = std::to_array<Dtype>({
    {"torch.float32", c10::kFloat},
    {"torch.float16", c10::kHalf},
    {"torch.bfloat16", c10::kBFloat16},
    {"torch.float64", c10::kDouble},
});

/// Null if there is none, or if `object` is something else.
const Json& member_of(const Json& object, std::string_view key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

/// Empty if there is none.
std::string_view text_of(const Json& object, std::string_view key) {
  const Json& value = member_of(object, key);
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
}

bool is_sharded(const Json& entry) {
  const std::string_view type = text_of(entry, "type");
  return type == "ShardedTensor" || type == "DTensor";
}

bool is_tensor_entry(const Json& entry) {
  const std::string_view type = text_of(entry, "type");
  return type == "Tensor" || type == "ChunkedTensor" || is_sharded(entry);
}

bool stays_inside(std::string_view path) {
  const std::string enclosed = fmt::format("/{}/", path);
  return enclosed.find("//") == std::string::npos && enclosed.find("/../") == std::string::npos &&
         enclosed.find('\0') == std::string::npos;
}

DataError invalid(const Input& file, std::string_view cause) {
  return DataError("{} is not valid torchsnapshot metadata: {}; save or copy the snapshot again",
                   file.name(), cause);
}

Json parse(Input& file) {
  if (file.size() > max_torchsnapshot_metadata_bytes) {
    throw DataError("{} has {} bytes, but the limit is {}; save the table in a snapshot of its own",
                    file.name(), file.size(),
                    ByteSize{max_torchsnapshot_metadata_bytes}.to_string());
  }
  const std::string text = file.read_text(0, file.size());
  Json document = Json::parse(text, nullptr, false);
  if (!document.is_discarded()) return document;
  if (text.starts_with('{')) throw invalid(file, "its JSON is damaged or cut short");
  try {
    return Json::parse(yaml_as_json(text, file.name()));
  } catch (const ConfigError& error) {
    throw invalid(file, fmt::format("it is neither JSON nor YAML ({})", error.what()));
  }
}

/// Gathers the pieces of one matrix from its entries.
class MatrixBuilder {
 public:
  MatrixBuilder(const Input& file, std::string_view key) : file_(&file) { matrix_.key = key; }

  void add_entry(const Json& entry) {
    const std::string_view type = text_of(entry, "type");
    if (!is_sharded(entry)) include(shape_of(entry));
    if (type == "Tensor") return add_piece({0, 0}, entry);
    const Json& pieces = member_of(entry, is_sharded(entry) ? "shards" : "chunks");
    if (!pieces.is_array()) fail("has no list of pieces");
    for (const Json& piece : pieces) {
      const Json& tensor = member_of(piece, "tensor");
      const Pair shape = shape_of(tensor);
      const Pair offsets = pair_of(piece, "offsets");
      if (pair_of(piece, "sizes") != shape) fail("has a piece whose sizes are not its shape");
      // The ranks that replicate a shard may each list it.
      if (type == "DTensor" && !boxes_.emplace(offsets, shape).second) continue;
      add_piece(offsets, tensor);
    }
    if (!is_sharded(entry) && shape_of(entry) != Pair{matrix_.rows, matrix_.columns}) {
      fail("has a piece outside its shape");
    }
  }

  TorchsnapshotMatrix finish() && {
    if (matrix_.pieces.empty()) fail("has no values");
    if (!count_bytes(Pair{matrix_.rows, matrix_.columns}, matrix_.type)) fail("is too large");
    check_coverage();
    std::ranges::sort(matrix_.pieces, {},
                      [](const Piece& piece) { return std::tie(piece.file, piece.position); });
    return std::move(matrix_);
  }

 private:
  [[noreturn]] void fail(std::string_view fault) const {
    throw invalid(*file_, fmt::format("'{}' {}", matrix_.key, fault));
  }

  Pair pair_of(const Json& object, std::string_view key) const {
    const auto is_count = [](const Json& item) {
      return item.is_number_unsigned() && item.get<uint64_t>() < max_snapshot_count;
    };
    const Json& list = member_of(object, key);
    if (!list.is_array() || list.size() != 2 || !is_count(list[0]) || !is_count(list[1])) {
      fail(fmt::format("needs two whole numbers below 2^60 as its {}", key));
    }
    return list.get<Pair>();
  }

  Pair shape_of(const Json& tensor) const {
    if (const Json& shape = member_of(tensor, "shape"); shape.is_array() && shape.size() != 2) {
      throw DataError("'{}' in {} is {}-dimensional, but a table is a matrix; give another name",
                      matrix_.key, file_->name(), shape.size());
    }
    return pair_of(tensor, "shape");
  }

  c10::ScalarType type_of(const Json& tensor) const {
    const std::string_view name = text_of(tensor, "dtype");
    const auto* found = std::ranges::find(table_dtypes, name, &Dtype::name);
    if (found == table_dtypes.end()) {
      throw DataError("'{}' in {} has the dtype {:?}, which no table has; save it as float32",
                      matrix_.key, file_->name(), name);
    }
    return found->type;
  }

  void include(const Pair& corner) {
    matrix_.rows = std::max(matrix_.rows, corner[0]);
    matrix_.columns = std::max(matrix_.columns, corner[1]);
  }

  void add_piece(const Pair& offsets, const Json& tensor) {
    const Pair shape = shape_of(tensor);
    const c10::ScalarType type = type_of(tensor);
    const auto bytes = count_bytes(shape, type);
    if (!bytes) fail("is too large");
    if (bytes == 0) return;
    if (!matrix_.pieces.empty() && type != matrix_.type) fail("has pieces of two dtypes");
    matrix_.type = type;

    const std::string_view serializer = text_of(tensor, "serializer");
    Piece piece{.first_row = offsets[0],
                .first_column = offsets[1],
                .rows = shape[0],
                .columns = shape[1],
                .file = std::string(text_of(tensor, "location")),
                .is_pickled = serializer == "torch_save"};
    if (!piece.is_pickled && serializer != "buffer_protocol") {
      fail(fmt::format("has the unknown serializer {:?}", serializer));
    }
    if (!stays_inside(piece.file)) {
      fail(fmt::format("is at {:?}, which is not a path inside the folder", piece.file));
    }
    if (!member_of(tensor, "byte_range").is_null()) {
      const auto [begin, end] = pair_of(tensor, "byte_range");
      if (piece.is_pickled) fail("has a byte_range in a file of torch.save");
      if (end - begin != bytes) {
        fail(fmt::format("has a piece that needs {} bytes, but has {}", *bytes, end - begin));
      }
      piece.position = begin;
    }
    include({offsets[0] + shape[0], offsets[1] + shape[1]});
    matrix_.pieces.push_back(std::move(piece));
  }

  /// A box is the sum of four signed quadrants, one from each corner. So the pieces tile the matrix
  /// just if their corners cancel its own, and the first that does not is the first faulty cell.
  void check_coverage() const {
    std::map<Pair, int64_t> corners;
    const auto add = [&](const Piece& box, int64_t sign) {
      const int64_t end_row = box.first_row + box.rows;
      const int64_t end_column = box.first_column + box.columns;
      corners[{box.first_row, box.first_column}] += sign;
      corners[{box.first_row, end_column}] -= sign;
      corners[{end_row, box.first_column}] -= sign;
      corners[{end_row, end_column}] += sign;
    };
    for (const Piece& piece : matrix_.pieces) add(piece, 1);
    add({.rows = matrix_.rows, .columns = matrix_.columns}, -1);
    for (const auto& [cell, excess] : corners) {
      if (excess == 0) continue;
      fail(fmt::format("has {} at row {}, column {}",
                       excess < 0 ? "no piece" : "overlapping pieces", cell[0], cell[1]));
    }
  }

  const Input* file_;
  TorchsnapshotMatrix matrix_;
  /// Offsets and shapes.
  std::set<std::pair<Pair, Pair>> boxes_;
};

}  // namespace

TorchsnapshotMatrix find_torchsnapshot_matrix(Input& metadata, std::string_view name) {
  const Json document = parse(metadata);
  const Json& manifest = member_of(document, "manifest");
  if (!manifest.is_object()) throw invalid(metadata, "it has no manifest");
  std::vector<std::string> keys;
  for (const auto& [key, entry] : manifest.items()) {
    if (is_tensor_entry(entry)) keys.push_back(key);
  }

  // Each rank lists its own shards. Any other tensor is whole in the first rank that has it.
  const std::string first = find_torchsnapshot_key(keys, name, metadata.name());
  const std::string_view tensor = without_rank(first);
  MatrixBuilder builder(metadata, tensor);
  if (is_sharded(manifest.at(first))) {
    for (const std::string& key : keys) {
      if (without_rank(key) == tensor) builder.add_entry(manifest.at(key));
    }
  } else {
    builder.add_entry(manifest.at(first));
  }
  return std::move(builder).finish();
}

}  // namespace composer::detail
