// The formats that have one record on each line. Blank lines are passed over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <composer/base/detail/record_file.h>
#include <composer/base/detail/text.h>
#include <composer/datasets/detail/text/text_input.h>

namespace composer::detail {

class LineRecords : public RecordFile {
 public:
  void select(std::vector<size_t> columns) final { selected_ = std::move(columns); }
  std::string place() const final { return input_.place(); }
  int64_t position() const final { return input_.position(); }

 protected:
  explicit LineRecords(TextInput input) : input_(std::move(input)) {}

  const std::vector<size_t>& selected() const { return selected_; }
  /// The next that is not blank. It is valid until the next call.
  std::optional<std::string_view> next_line() {
    auto line = input_.next_line();
    while (line && trim(*line).empty()) line = input_.next_line();
    return line;
  }

 private:
  TextInput input_;
  std::vector<size_t> selected_;
};

/// The columns are the keys of the first record. Null if there is no record.
std::unique_ptr<RecordFile> open_json_lines(TextInput input);

/// Given the cells of the first line, returns the columns' names if that line is no header.
using NameColumns = std::function<std::vector<std::string>(const std::vector<std::string>& cells)>;

/// Null if there is no line.
std::unique_ptr<RecordFile> open_tsv(TextInput input, const NameColumns& name_columns);

}  // namespace composer::detail
