#include <composer/embedding/detail/vocabulary.h>

#include <array>
#include <utility>

#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

/// One line of a vocabulary.
struct Entry {
  const ParquetReader* file;
  int64_t line;
  int64_t id;
  int64_t row;
  /// Null unless it was asked for, and the id is a hash.
  std::string* text;
};

template <class Take>
void for_each_entry(const ParquetReaders& files, ReadAs as, const Take& take) {
  const std::array<ColumnChoice, 2> chosen{{{"id", as}, {"row"}}};
  for (const auto& file : files) {
    for (const Share run : file->runs(chosen)) {
      std::vector<ColumnValues> columns = file->read(chosen, run);
      ColumnValues& ids = columns[0];
      const ColumnValues& rows = columns[1];
      for (int64_t i = 0; i < run.size(); ++i) {
        if (ids.is_null(i) || rows.is_null(i)) {
          throw DataError("{}: it is null; give it a value, or remove the entity",
                          file->place(run.begin + i, ids.is_null(i) ? "id" : "row"));
        }
        take(Entry{file.get(), run.begin + i, ids.ids[i], rows.ids[i],
                   ids.texts.empty() ? nullptr : &ids.texts[i]});
      }
    }
  }
}

ValueType check_columns(const ParquetReaders& files) {
  std::optional<ValueType> type;
  for (const auto& file : files) {
    const ParquetColumn& ids = file->column({"id"});
    const ParquetColumn& rows = file->column({"row"});
    if (ids.is_list || rows.is_list || is_hashed(rows.type)) {
      throw DataError("{} is no vocabulary, which has one `id` and one integer `row` an entity",
                      file->name());
    }
    type = joint_id_type(type, *file, "id");
  }
  return type.value_or(ValueType::integer);
}

/// Texts are not kept, so this looks for the two again.
DataError repeated_id(const ParquetReaders& files, int64_t id, ValueType type) {
  std::vector<std::pair<std::string, std::string>> found;
  for_each_entry(files, ReadAs::ids_and_texts, [&](const Entry& entry) {
    if (entry.id != id || found.size() == 2) return;
    found.emplace_back(entry.file->place(entry.line, "id"),
                       entry.text != nullptr ? *entry.text : id_text(id, type));
  });
  const auto& [first_place, first] = found.at(0);
  const auto& [second_place, second] = found.at(1);
  if (first != second) {
    return DataError("{}: {} has the same hash as {} ({}); rename or remove one", second_place,
                     quote(second), quote(first), first_place);
  }
  return DataError("{}: the entity {} is in the vocabulary twice (also at {}); remove one",
                   second_place, is_hashed(type) ? quote(second) : second, first_place);
}

}  // namespace

Vocabulary read_vocabulary(const std::filesystem::path& folder, ReadAs as) {
  const ParquetReaders files = open_parquet(folder);
  const ValueType type = check_columns(files);
  int64_t size = 0;
  for (const auto& file : files) {
    if (file->rows() > IdIndex::max_size - size) {
      throw DataError("{} has more than {} entities, which no table holds; leave out the rarest",
                      folder.string(), IdIndex::max_size);
    }
    size += file->rows();
  }

  std::vector<int64_t> ids(size);
  std::vector<bool> is_taken(size);
  std::vector<std::string> texts(as == ReadAs::ids_and_texts && is_hashed(type) ? size : 0);
  for_each_entry(files, as, [&](const Entry& entry) {
    const bool is_outside = entry.row < 0 || entry.row >= size;
    if (is_outside || is_taken[entry.row]) {
      throw DataError("{}: {} {}; give the {} entities the rows 0 to {}, each once",
                      entry.file->place(entry.line, "row"), entry.row,
                      is_outside ? "would leave a gap" : "is another entity's too", size, size - 1);
    }
    is_taken[entry.row] = true;
    ids[entry.row] = entry.id;
    if (entry.text != nullptr) texts[entry.row] = std::move(*entry.text);
  });

  Vocabulary vocabulary{IdIndex(size), type, std::move(texts)};
  for (int64_t row = 0; row < size; ++row) {
    if (vocabulary.index.add(ids[row]) != row) throw repeated_id(files, ids[row], type);
  }
  return vocabulary;
}

std::optional<ValueType> joint_id_type(std::optional<ValueType> so_far, const ParquetReader& file,
                                       const std::string& column) {
  ValueType type = file.column({column}).type;
  if (type == ValueType::null) return so_far;
  if (type == ValueType::real) type = ValueType::integer;
  if (!so_far || so_far == type) return type;
  if (is_hashed(*so_far) != is_hashed(type)) {
    throw DataError("{}: the column {} holds {}, but the ids before it are {}; convert one of them",
                    file.name(), quote(column), is_hashed(type) ? "text" : "integers",
                    is_hashed(type) ? "integers" : "text");
  }
  return is_hashed(type) ? ValueType::bytes : ValueType::integer;
}

std::string id_text(int64_t id, ValueType type) {
  return type == ValueType::uint64 ? std::to_string(static_cast<uint64_t>(id)) : std::to_string(id);
}

}  // namespace composer::detail
