// A vocabulary is a folder of Parquet files whose columns `id` and `row` give n entities the rows
// 0 to n - 1, in any order.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <composer/base/detail/parquet.h>
#include <composer/base/export.h>
#include <composer/embedding/detail/id_index.h>

namespace composer::detail {

struct Vocabulary {
  /// An entity's number is its row.
  IdIndex index;
  /// How the ids are stored: integer, uint64, text or bytes.
  ValueType type = ValueType::integer;
  /// By row, if the ids are hashes and their texts were asked for.
  std::vector<std::string> texts;
};

/// Throws DataError for an entity or a row that is there twice, a row that is left out, and two
/// texts with one hash.
COMPOSER_API Vocabulary read_vocabulary(const std::filesystem::path& folder,
                                        ReadAs as = ReadAs::ids);

/// The type that holds the ids of some columns, after one more. Throws DataError if some are
/// integers and some text, since `7` is not the hash of "7".
COMPOSER_API std::optional<ValueType> joint_id_type(std::optional<ValueType> so_far,
                                                    const ParquetReader& file,
                                                    const std::string& column);

/// For messages.
std::string id_text(int64_t id, ValueType type);

}  // namespace composer::detail
