#include <composer/cli/export_table.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include <ATen/ATen.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/detail/parquet.h>
#include <composer/checkpoint/saved_table.h>
#include <composer/cli/unless_stopped.h>
#include <composer/embedding/detail/vocabulary.h>

namespace composer::cli {
namespace {

constexpr int64_t numbers_per_group = 1 << 22;
constexpr int64_t most_rows_per_group = 1 << 18;

/// What the column `id` says of each row.
class Entities {
 public:
  Entities(const SavedTable& table, const TableExport& request) : saved_(table.entity_ids()) {
    if (saved_.defined()) {
      saved_ = saved_.contiguous();
      ids_ = std::span(saved_.const_data_ptr<int64_t>(), saved_.numel());
    }
    if (!request.vocab) return;
    vocabulary_ = detail::read_vocabulary(*request.vocab, detail::ReadAs::ids_and_texts);
    const std::span<const int64_t> ids = vocabulary_->index.ids();
    if (saved_.defined() ? !std::ranges::equal(ids, ids_) : std::ssize(ids) > table.rows()) {
      throw DataError(
          "{} is not the vocabulary of the table '{}'; give the one it was trained with",
          *request.vocab, request.table);
    }
    ids_ = ids;
  }

  detail::ValueType type() const {
    return vocabulary_ ? vocabulary_->type : detail::ValueType::integer;
  }
  bool are_rows() const { return !saved_.defined() && !vocabulary_; }
  /// A checkpoint does not say how its ids were stored, but hashes are hardly ever small.
  bool may_be_hashes_or_unsigned() const {
    const auto is_large = [](int64_t id) { return static_cast<uint64_t>(id) >> 53 != 0; };
    return !vocabulary_ && std::ranges::any_of(ids_, is_large);
  }

  /// Null for the rows after the last entity's.
  detail::ColumnValues of(Share rows) const {
    detail::ColumnValues values;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const bool is_known = row < std::ssize(ids_);
      values.nulls.push_back(!is_known);
      values.ids.push_back(is_known ? ids_[row] : 0);
      if (detail::is_hashed(type()))
        values.texts.push_back(is_known ? vocabulary_->texts[row] : "");
    }
    return values;
  }

 private:
  at::Tensor saved_;
  std::optional<detail::Vocabulary> vocabulary_;
  std::span<const int64_t> ids_;
};

void write_table(const SavedTable& table, const Entities& entities, const std::string& output) {
  const int64_t width = table.columns();
  const auto file = detail::create_parquet(
      output,
      {{"id", entities.type()}, {"row"}, {"embedding", detail::ValueType::real, true, width}});
  const int64_t group_rows =
      std::min(detail::divide_up(numbers_per_group, width), most_rows_per_group);
  for (int64_t first = 0; first < table.rows(); first += group_rows) {
    throw_if_stopped();
    const Share rows{first, std::min(first + group_rows, table.rows()), table.rows()};
    std::array<detail::ColumnValues, 3> columns;
    auto& [ids, numbers, embeddings] = columns;
    numbers.ids.resize(rows.size());
    std::iota(numbers.ids.begin(), numbers.ids.end(), first);
    ids = entities.are_rows() ? numbers : entities.of(rows);
    embeddings.numbers.resize(rows.size() * width);
    table.read({rows, {0, width, width}},
               at::from_blob(embeddings.numbers.data(), {rows.size(), width}, at::kFloat));
    file->write(columns);
  }
  // Only now, so that an export which fails leaves an earlier one where it was.
  make_room_for(output);
  file->finish();
}

}  // namespace

int export_table(const TableExport& request) {
  const auto table = open_saved_table(request.source, request.table);
  if (table->columns() == 0) throw DataError("the table '{}' has no columns", request.table);
  const Entities entities(*table, request);
  return unless_stopped([&] {
    write_table(*table, entities, request.output);
    fmt::print("Wrote {} rows of {} numbers to {}\n", table->rows(), table->columns(),
               detail::display_location(request.output));
    if (entities.are_rows()) print_notice("the table has no vocabulary, so its ids are its rows");
    if (entities.may_be_hashes_or_unsigned()) {
      print_notice(
          "text ids are written as their hashes, and unsigned ones as int64; to write them as the "
          "data has them, give --vocab FOLDER");
    }
  });
}

}  // namespace composer::cli
