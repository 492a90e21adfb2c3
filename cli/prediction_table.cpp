#include <composer/cli/prediction_table.h>

#include <functional>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer::cli {
namespace {

struct CsvColumn {
  std::string heading;
  std::function<std::string(int64_t row)> cell;
};

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

CsvColumn number_column(std::string heading, const at::Tensor& values) {
  if (!values.is_floating_point()) {
    return {std::move(heading), [numbers = values.to(at::kLong).contiguous()](int64_t row) {
              return fmt::to_string(numbers.const_data_ptr<int64_t>()[row]);
            }};
  }
  return {std::move(heading), [numbers = values.to(at::kFloat).contiguous()](int64_t row) {
            return fmt::to_string(numbers.const_data_ptr<float>()[row]);
          }};
}

/// The names, if there is one for each of `count` columns, and otherwise their positions.
std::vector<std::string> column_names(const Conventions& conventions, const std::string& kind,
                                      int64_t count) {
  const auto found = conventions.find(kind);
  if (found != conventions.end() && std::ssize(found->second) == count) return found->second;
  std::vector<std::string> positions(count);
  for (int64_t i = 0; i < count; ++i) positions[i] = fmt::to_string(i);
  return positions;
}

void add_classes(std::vector<CsvColumn>& columns, const at::Tensor& logits,
                 const std::vector<std::string>& classes) {
  columns.push_back({"prediction", [classes, labels = logits.argmax(1)](int64_t row) {
                       return classes[labels.const_data_ptr<int64_t>()[row]];
                     }});
  const at::Tensor probabilities = logits.softmax(1, at::kFloat);
  for (int64_t i = 0; i < logits.size(1); ++i) {
    columns.push_back(number_column("probability of " + classes[i], probabilities.select(1, i)));
  }
}

std::vector<CsvColumn> columns_for(const Dataset& data, const NamedTensors& outputs) {
  std::vector<CsvColumn> columns;
  if (data.sample_name(0)) {
    columns.push_back(
        {"sample", [&data](int64_t row) { return data.sample_name(row).value_or(""); }});
  }
  const Conventions conventions = data.conventions();
  for (const auto& [name, values] : outputs) {
    if (values.dim() == 0 || values.dim() > 2 ||
        values.size(0) != outputs.begin()->second.size(0)) {
      throw ConfigError(
          "the output '{}' of shape {} does not fit a table; give --output NAME.safetensors", name,
          values.sizes());
    }
    if (values.dim() == 1) {
      columns.push_back(number_column(name, values));
    } else if (name == "logits" && data.shape().num_classes) {
      add_classes(columns, values, column_names(conventions, "classes", values.size(1)));
    } else {
      const auto names = column_names(conventions, "target", values.size(1));
      for (int64_t i = 0; i < values.size(1); ++i) {
        columns.push_back(number_column(fmt::format("{} {}", name, names[i]), values.select(1, i)));
      }
    }
  }
  return columns;
}

}  // namespace

std::string prediction_table(const Dataset& data, const NamedTensors& outputs) {
  const std::vector<CsvColumn> columns = columns_for(data, outputs);
  const int64_t rows = outputs.empty() ? 0 : outputs.begin()->second.size(0);
  std::string text;
  std::vector<std::string> cells(columns.size());
  for (int64_t row = -1; row < rows; ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      cells[i] = csv_cell(row < 0 ? columns[i].heading : columns[i].cell(row));
    }
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace composer::cli
