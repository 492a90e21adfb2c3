#include <algorithm>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/line_records.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

using nlohmann::json;
using Keys = std::vector<std::string>;

constexpr size_t max_column_depth = 4;
constexpr int max_nesting = 64;

/// Without the library's code, its line, which is always the first, and its excerpt, which may end
/// within a character.
std::string_view reason_of(const json::exception& error) {
  std::string_view text = error.what();
  text = text.substr(0, text.find("; last read"));
  const size_t column = text.find("column ");
  return text.substr(column != std::string_view::npos ? column : text.find(' ') + 1);
}

class JsonLines final : public LineRecords {
 public:
  explicit JsonLines(TextInput input) : LineRecords(std::move(input)), has_record_(read()) {
    if (has_record_) find_columns(record_, {});
  }

  bool empty() const { return !has_record_; }
  const std::vector<std::string>& names() const override { return names_; }

  bool next(std::vector<Cell>& cells) override {
    if (!std::exchange(has_record_, false) && !read()) return false;
    cells.clear();
    for (const size_t column : selected()) cells.push_back(cell_of(column));
    return true;
  }

 private:
  bool read() {
    const auto line = next_line();
    if (!line) return false;
    const auto limit_nesting = [&](int depth, json::parse_event_t /*event*/, json& /*value*/) {
      if (depth <= max_nesting) return true;
      throw DataError("{}: the record is nested over {} deep; flatten it", place(), max_nesting);
    };
    if (!trim(*line).starts_with('{') || !trim(*line).ends_with('}')) {
      throw DataError(
          "{}: {} is not a whole JSON object; JSON Lines has one on each line, as `jq -c '.[]'` "
          "writes those of a list",
          place(), quote(*line));
    }
    try {
      record_ = json::parse(*line, limit_nesting);
    } catch (const json::exception& error) {
      throw DataError("{}: the record is not valid JSON ({:.200}); mend it, or remove the line",
                      place(), reason_of(error));
    }
    return true;
  }

  void find_columns(const json& object, const Keys& outer) {
    for (const auto& [key, value] : object.items()) {
      Keys keys = outer;
      keys.push_back(key);
      if (value.is_object() && keys.size() < max_column_depth) {
        find_columns(value, keys);
      } else {
        names_.push_back(fmt::to_string(fmt::join(keys, ".")));
        keys_.push_back(std::move(keys));
      }
    }
  }

  Cell cell_of(size_t column) const {
    const json* value = &record_;
    for (const std::string& key : keys_[column]) {
      const auto found = value->find(key);
      if (found == value->end()) {
        throw DataError("{}: the record has no {}; add it, or remove the line", place(),
                        quote(names_[column]));
      }
      value = &*found;
    }
    if (value->is_null()) return {};
    if (value->is_string()) return value->get<std::string>();
    if (value->is_primitive()) return value->dump();
    if (value->is_array() && std::ranges::all_of(*value, &json::is_number_integer)) {
      return value->get<std::vector<int64_t>>();
    }
    throw DataError("{}: {} is neither text nor a list of ids; choose another column", place(),
                    quote(names_[column]));
  }

  json record_;
  bool has_record_;
  std::vector<std::string> names_;
  std::vector<Keys> keys_;
};

}  // namespace

std::unique_ptr<RecordFile> open_json_lines(TextInput input) {
  auto file = std::make_unique<JsonLines>(std::move(input));
  if (file->empty()) return nullptr;
  return file;
}

}  // namespace composer::detail
