#include <algorithm>
#include <filesystem>

#include <composer/base/detail/files.h>
#include <composer/checkpoint/detail/torchsnapshot_metadata.h>

#include <tests/fuzz/memory_input.h>
#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

namespace fs = std::filesystem;
using Piece = detail::TorchsnapshotMatrix::Piece;

bool meet(const Piece& a, const Piece& b) {
  return a.first_row < b.first_row + b.rows && b.first_row < a.first_row + a.rows &&
         a.first_column < b.first_column + b.columns && b.first_column < a.first_column + a.columns;
}

bool check_torchsnapshot(std::string_view bytes) {
  MemoryInput file(bytes);
  const auto matrix =
      unless_refused<DataError>([&] { return detail::find_torchsnapshot_matrix(file, "item"); });
  if (!matrix) return false;
  int64_t values = 0;
  for (const Piece& piece : matrix->pieces) {
    require(piece.first_row >= 0 && piece.first_row + piece.rows <= matrix->rows &&
                piece.first_column >= 0 && piece.first_column + piece.columns <= matrix->columns,
            "a piece is within its matrix");
    require(std::ranges::count_if(matrix->pieces, [&](auto& p) { return meet(p, piece); }) == 1,
            "a piece meets only itself");
    require((fs::path("folder") / piece.file).lexically_normal().string().starts_with("folder/"),
            "a file is inside the folder");
    values += piece.rows * piece.columns;
  }
  require(values == matrix->rows * matrix->columns, "the pieces cover the matrix");
  return true;
}

Seeds torchsnapshot_seeds() {
  const fs::path recorded = "tests/recommenders/torchsnapshot";
  Seeds seeds;
  for (const char* kind : {"plain", "chunked", "torchrec", "dtensor", "old"}) {
    seeds.push_back(detail::read_file(recorded / kind / ".snapshot_metadata", 1 << 20));
  }
  return seeds;
}

}  // namespace

const Target torchsnapshot_target{check_torchsnapshot, torchsnapshot_seeds};

}  // namespace composer::fuzz
