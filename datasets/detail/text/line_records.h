// The formats that have one record on each line. Blank lines are passed over.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <composer/base/detail/record_file.h>
#include <composer/datasets/detail/text/text_input.h>

namespace composer::detail {

/// The columns are the keys of the first record. Null if there is no record.
std::unique_ptr<RecordFile> open_json_lines(TextInput input);

/// Given the cells of the first line, returns the columns' names if that line is no header.
using NameColumns = std::function<std::vector<std::string>(const std::vector<std::string>& cells)>;

/// Null if there is no line.
std::unique_ptr<RecordFile> open_tsv(const std::filesystem::path& path,
                                     const NameColumns& name_columns);

}  // namespace composer::detail
