// What a snapshot's `.snapshot_metadata` says of a matrix. The values are in other files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <c10/core/ScalarType.h>

#include <composer/base/detail/store.h>
#include <composer/base/export.h>

namespace composer::detail {

inline constexpr int64_t max_torchsnapshot_metadata_bytes = int64_t{256} << 20;

struct TorchsnapshotMatrix {
  struct Piece {
    int64_t first_row = 0;
    int64_t first_column = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    /// A path that stays inside the snapshot's folder.
    std::string file;
    /// Whether the file is one of torch.save's, and not bare values.
    bool is_pickled = false;
    /// Where the values start, if they share their file with others.
    std::optional<int64_t> position;
  };

  std::string key;
  c10::ScalarType type = c10::kFloat;
  int64_t rows = 0;
  int64_t columns = 0;
  /// Each value is in exactly one, and none is empty. In the order of their files and positions.
  std::vector<Piece> pieces;
};

/// `name` is as for `open_torchsnapshot_table`. Only that matrix is checked. Throws DataError.
COMPOSER_API TorchsnapshotMatrix find_torchsnapshot_matrix(Input& metadata, std::string_view name);

}  // namespace composer::detail
