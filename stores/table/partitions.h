#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include <arrow/type_fwd.h>

namespace composer::detail {

/// The cell that a folder called `column=value` gives all rows of the files in it.
struct Partition {
  std::shared_ptr<arrow::DataType> type;
  std::variant<std::monostate, int64_t, double, std::string> value;
};

/// By column. A value is a number, true or false if it reads as one, and otherwise text.
std::map<std::string, Partition> partitions_of(const std::filesystem::path& file);

}  // namespace composer::detail
