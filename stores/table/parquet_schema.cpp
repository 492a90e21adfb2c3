#include <composer/stores/table/parquet_schema.h>

#include <algorithm>
#include <utility>

#include <arrow/extension/json.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include <composer/stores/table/arrow_status.h>
#include <composer/stores/table/column_builder.h>

namespace composer::detail {
namespace {

std::shared_ptr<arrow::DataType> plain(const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() == arrow::Type::EXTENSION) {
    return plain(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  }
  if (type->id() != arrow::Type::DICTIONARY) return type;
  return plain(static_cast<const arrow::DictionaryType&>(*type).value_type());
}

void add_leaves(const parquet::arrow::SchemaField& field, ParquetColumn column,
                std::vector<ColumnSource>& sources) {
  const auto type = plain(field.field->type());
  if (field.is_leaf()) {
    const bool is_nested = field.level_info.rep_level > 1;
    column.type = value_type(*type);
    column.is_list = field.level_info.rep_level > 0;
    if (is_nested) column.type = ValueType::other;
    sources.push_back({std::move(column), is_nested ? arrow::list(arrow::list(type)) : type,
                       field.column_index, field.level_info.repeated_ancestor_def_level});
    return;
  }
  if (type->id() == arrow::Type::FIXED_SIZE_LIST) {
    column.list_length = static_cast<const arrow::FixedSizeListType&>(*type).list_size();
  }
  for (const parquet::arrow::SchemaField& child : field.children) {
    ParquetColumn inner = column;
    if (type->id() == arrow::Type::STRUCT) inner.name += '.' + child.field->name();
    add_leaves(child, std::move(inner), sources);
  }
}

bool has_only_nulls(const parquet::FileMetaData& footer, int leaf) {
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
    const auto counts = chunk->statistics();
    if (!counts || !counts->HasNullCount() || counts->null_count() != chunk->num_values()) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::vector<ColumnSource> column_sources(const parquet::FileMetaData& footer,
                                         const std::filesystem::path& file) {
  parquet::arrow::SchemaManifest manifest;
  check(parquet::arrow::SchemaManifest::Make(footer.schema(), footer.key_value_metadata(),
                                             parquet::default_arrow_reader_properties(),
                                             &manifest));
  std::vector<ColumnSource> sources;
  for (const auto& field : manifest.schema_fields) {
    add_leaves(field, {.name = field.field->name()}, sources);
  }
  for (ColumnSource& source : sources) {
    // pandas stores a column of nothing but NaN as floats, whatever it holds in other files.
    if (source.column.type == ValueType::real && has_only_nulls(footer, source.leaf)) {
      source.column.type = ValueType::null;
    }
    // fastparquet stores lists as JSON, and each would pass for one text.
    if (!footer.schema()->Column(source.leaf)->logical_type()->is_JSON()) continue;
    source.column.type = ValueType::other;
    source.type = arrow::extension::json();
  }
  for (const auto& entry : partitions_of(file)) {
    const auto is_named = [&](const ColumnSource& own) { return own.column.name == entry.first; };
    if (std::ranges::any_of(sources, is_named)) continue;
    const Partition& partition = entry.second;
    sources.push_back({.column = {entry.first, value_type(*partition.type)},
                       .type = partition.type,
                       .partition = partition});
  }
  return sources;
}

}  // namespace composer::detail
