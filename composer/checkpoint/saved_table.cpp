#include <composer/checkpoint/saved_table.h>

#include <vector>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/checkpoint/detail/table_source.h>

namespace composer {

void SavedTable::read(const TablePart& part, const at::Tensor& into) const {
  const auto is_within = [](const Share& share, int64_t total) {
    return 0 <= share.begin && share.begin <= share.end && share.end <= total;
  };
  if (!is_within(part.rows, rows()) || !is_within(part.columns, columns())) {
    throw Error("rows [{}, {}) and columns [{}, {}) must be within the table's {} by {}",
                part.rows.begin, part.rows.end, part.columns.begin, part.columns.end, rows(),
                columns());
  }
  const std::vector shape{part.rows.size(), part.columns.size()};
  if (into.sizes() != shape || !into.is_floating_point()) {
    throw Error("a part of shape {} needs a floating-point tensor of that shape, not {} of {}",
                shape, c10::toString(into.scalar_type()), into.sizes());
  }
  // The target may be a parameter.
  fill(part, into.detach());
}

std::unique_ptr<SavedTable> open_saved_table(const std::string& location, std::string_view name) {
  return detail::TableSource(location).open(name);
}

}  // namespace composer
