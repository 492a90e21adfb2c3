#include <utility>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/line_records.h>

namespace composer::detail {
namespace {

/// Corpora do not quote their cells, and many a sentence begins with a quotation mark. pandas and
/// spreadsheets quote a cell that holds one, and double it, as nobody's prose does.
std::string unquoted(std::string_view cell, bool always) {
  if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return std::string(cell);
  const std::string_view inner = cell.substr(1, cell.size() - 2);
  std::string text;
  for (size_t i = 0; i < inner.size(); ++i) {
    text += inner[i];
    if (inner[i] != '"') continue;
    if (!inner.substr(++i).starts_with('"')) return std::string(cell);
  }
  return always || text.size() < inner.size() ? text : std::string(cell);
}

class Tsv final : public LineRecords {
 public:
  Tsv(TextInput input, const NameColumns& name_columns) : LineRecords(std::move(input)) {
    if (!read()) return;
    std::vector<std::string> header;
    header.reserve(cells_.size());
    for (const std::string_view cell : cells_) header.push_back(unquoted(trim(cell), true));
    names_ = name_columns(header);
    has_record_ = !names_.empty();
    if (has_record_) return;
    names_ = std::move(header);
    // As R does.
    quotes_all_ = cells_.back().starts_with('"');
  }

  const std::vector<std::string>& names() const override { return names_; }

  bool next(std::vector<Cell>& cells) override {
    if (!std::exchange(has_record_, false) && !read()) return false;
    if (cells_.size() != names_.size()) {
      throw DataError(
          "{}: there are {} cells, but the first line has {}; a cell of TSV can hold no tab or "
          "line break, so mend the line, or use JSON Lines",
          place(), cells_.size(), names_.size());
    }
    cells.clear();
    for (const size_t column : selected()) {
      cells.emplace_back(unquoted(cells_[column], quotes_all_));
    }
    return true;
  }

 private:
  bool read() {
    const auto line = next_line();
    if (!line) return false;
    cells_.clear();
    for (size_t start = 0; start <= line->size(); start += cells_.back().size() + 1) {
      cells_.push_back(line->substr(start, line->find('\t', start) - start));
    }
    return true;
  }

  std::vector<std::string_view> cells_;
  bool has_record_ = false;
  bool quotes_all_ = false;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<RecordFile> open_tsv(TextInput input, const NameColumns& name_columns) {
  auto file = std::make_unique<Tsv>(std::move(input), name_columns);
  if (file->names().empty()) return nullptr;
  return file;
}

}  // namespace composer::detail
