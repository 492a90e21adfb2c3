#include <composer/embedding/detail/build_vocabulary.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <set>
#include <utility>

#include <composer/base/detail/parquet_files.h>
#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>
#include <composer/embedding/detail/vocabulary.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

/// The distinct entities so far, by their numbers in `index`.
struct Tally {
  IdIndex index;
  std::vector<int64_t> counts;
  std::vector<std::string> texts;
  ValueType type = ValueType::integer;
  std::set<std::string> relations_met;

  void add(ColumnValues& values, int64_t at) {
    const int64_t entity = index.add(values.ids[at]);
    if (entity == std::ssize(counts)) {
      counts.push_back(0);
      if (is_hashed(type)) texts.push_back(std::move(values.texts[at]));
    } else if (is_hashed(type) && texts[entity] != values.texts[at]) {
      throw DataError("{} and {} have the same hash; rename one", quote(texts[entity]),
                      quote(values.texts[at]));
    }
    ++counts[entity];
  }

  bool comes_before(uint32_t left, uint32_t right) const {
    if (counts[left] != counts[right]) return counts[left] > counts[right];
    if (is_hashed(type)) return texts[left] < texts[right];
    const std::vector<int64_t>& ids = index.ids();
    if (type != ValueType::uint64) return ids[left] < ids[right];
    return static_cast<uint64_t>(ids[left]) < static_cast<uint64_t>(ids[right]);
  }
};

/// As the file's column of relations would have them.
std::vector<int64_t> relation_ids(const ParquetReader& file, const std::string& column,
                                  const std::vector<std::string>& relations) {
  const ParquetColumn& stored = file.column({column});
  if (stored.is_list) {
    throw DataError("{}: {} holds lists, and not relations", file.name(), quote(column));
  }
  std::vector<int64_t> ids;
  for (const std::string& relation : relations) {
    int64_t id = id_of_text(relation);
    if (!is_hashed(stored.type) && stored.type != ValueType::null) {
      const char* const end = relation.data() + relation.size();
      const auto parsed = std::from_chars(relation.data(), end, id);
      if (parsed.ec != std::errc() || parsed.ptr != end) {
        throw DataError("{}: {} holds indices, and not names such as {}; give the relation's index",
                        file.name(), quote(column), quote(relation));
      }
    }
    ids.push_back(id);
  }
  return ids;
}

void count_column(const ParquetReader& file, const VocabularyColumn& column,
                  const VocabularyOptions& options, Tally& tally) {
  std::vector<ColumnChoice> chosen{{column.name, ReadAs::ids_and_texts}};
  std::vector<int64_t> relations;
  if (!column.relations.empty()) {
    chosen.push_back({options.relation_column});
    relations = relation_ids(file, options.relation_column, column.relations);
  }
  std::vector<bool> is_met(relations.size());
  for (const Share run : file.runs(chosen)) {
    options.keep_going();
    std::vector<ColumnValues> read = file.read(chosen, run);
    ColumnValues& values = read.front();
    for (int64_t row = 0; row < run.size(); ++row) {
      if (!relations.empty()) {
        const auto relation = std::ranges::find(relations, read[1].ids[row]);
        if (relation == relations.end() || read[1].is_null(row)) continue;
        is_met[relation - relations.begin()] = true;
      }
      for (int64_t at = values.start(row); at < values.start(row + 1); ++at) {
        if (!values.is_null(at)) tally.add(values, at);
      }
    }
  }
  for (size_t i = 0; i < relations.size(); ++i) {
    if (is_met[i]) tally.relations_met.insert(column.relations[i]);
  }
}

/// A file that several inputs name counts once.
ParquetReaders open_inputs(const std::vector<fs::path>& inputs) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& input : inputs) {
    for (const fs::path& file : find_parquet_files(input)) {
      if (seen.insert(fs::weakly_canonical(file)).second) files.push_back(file);
    }
  }
  ParquetReaders readers = open_parquet_files(files);
  if (readers.empty()) throw DataError("the files have no rows; check how they were made");
  return readers;
}

Tally count_entities(const VocabularyOptions& options) {
  const ParquetReaders files = open_inputs(options.inputs);
  std::optional<ValueType> type;
  for (const auto& file : files) {
    for (const auto& column : options.columns) type = joint_id_type(type, *file, column.name);
  }
  Tally tally{.index = IdIndex(), .type = type.value_or(ValueType::integer)};
  for (const VocabularyColumn& column : options.columns) {
    for (const auto& file : files) count_column(*file, column, options, tally);
    for (const std::string& relation : column.relations) {
      if (tally.relations_met.contains(relation)) continue;
      throw DataError("no row has the relation {} in {}; check its spelling", quote(relation),
                      quote(options.relation_column));
    }
  }
  return tally;
}

void write_entities(const fs::path& file, const Tally& tally, std::span<const uint32_t> order,
                    const VocabularyOptions& options) {
  constexpr size_t group_rows = 1 << 18;
  const auto writer = create_parquet(file, {{"id", tally.type}, {"row"}, {"count"}});
  for (size_t first = 0; first < order.size(); first += group_rows) {
    options.keep_going();
    std::vector<ColumnValues> columns(3);
    for (size_t row = first; row < std::min(first + group_rows, order.size()); ++row) {
      if (is_hashed(tally.type)) columns[0].texts.push_back(tally.texts[order[row]]);
      columns[0].ids.push_back(tally.index.ids()[order[row]]);
      columns[1].ids.push_back(row);
      columns[2].ids.push_back(tally.counts[order[row]]);
    }
    writer->write(columns);
  }
  writer->finish();
}

}  // namespace

VocabularyCounts build_vocabulary(const fs::path& folder, const VocabularyOptions& options) {
  std::error_code ignored;
  const bool existed = fs::exists(fs::symlink_status(folder, ignored));
  if (existed && !(fs::is_directory(folder, ignored) && fs::is_empty(folder, ignored))) {
    throw ConfigError("{} exists; remove it, or choose another folder", folder.string());
  }

  const Tally tally = count_entities(options);
  if (tally.counts.empty()) throw DataError("the columns have no ids; choose others");
  std::vector<uint32_t> order;
  for (size_t entity = 0; entity < tally.counts.size(); ++entity) {
    if (tally.counts[entity] >= options.min_count) order.push_back(entity);
  }
  if (order.empty()) {
    throw DataError("no id occurs {} times, and the most frequent {}; lower the least count",
                    options.min_count, std::ranges::max(tally.counts));
  }
  std::ranges::sort(order, std::bind_front(&Tally::comes_before, &tally));
  order.resize(std::min<int64_t>(order.size(), options.max_size.value_or(order.size())));

  try {
    write_entities(folder / "vocab.parquet", tally, order, options);
  } catch (...) {
    if (!existed) fs::remove(folder, ignored);
    throw;
  }
  VocabularyCounts counts{.entities = tally.index.size(),
                          .uses = std::reduce(tally.counts.begin(), tally.counts.end()),
                          .kept_entities = std::ssize(order)};
  for (const uint32_t entity : order) counts.kept_uses += tally.counts[entity];
  return counts;
}

}  // namespace composer::detail
