#include <composer/cli/data_vocab.h>

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/cli/command_line.h>
#include <composer/cli/unless_stopped.h>
#include <composer/embedding/detail/build_vocabulary.h>

namespace composer::cli {
namespace {

/// Of `NAME` or `NAME@RELATION,RELATION`.
detail::VocabularyColumn column_of(const std::string& word) {
  const size_t at = word.find('@');
  detail::VocabularyColumn column{word.substr(0, at)};
  if (at == std::string::npos) return column;
  for (const auto part : std::views::split(std::string_view(word).substr(at + 1), ',')) {
    column.relations.emplace_back(part.begin(), part.end());
  }
  if (column.relations.empty()) {
    throw ConfigError("--column {0} names no relation; write {0}RELATION", word);
  }
  return column;
}

int64_t positive(const CommandLine& line, const std::string& name) {
  const int number = line.integer(name, 1);
  if (number < 1) throw ConfigError("--{} is {}; give 1 or more", name, number);
  return number;
}

detail::VocabularyOptions vocabulary_options(const CommandLine& line) {
  detail::VocabularyOptions options{.min_count = positive(line, "min_count")};
  for (const std::string& word : line.operands())
    options.inputs.push_back(detail::expand_home(word));
  const Words columns = line.values("column");
  if (columns.empty()) throw ConfigError("vocab needs --column NAME, once for each column of ids");
  for (const std::string& word : columns) {
    if (std::ranges::count(columns, word) > 1) {
      throw ConfigError("--column {} is given twice; keep one", word);
    }
    options.columns.push_back(column_of(word));
  }
  if (line.has("max_size")) options.max_size = positive(line, "max_size");
  if (const auto name = line.value("relation_column")) {
    const auto has_relations = [](const auto& column) { return !column.relations.empty(); };
    if (std::ranges::none_of(options.columns, has_relations)) {
      throw ConfigError("--relation_column needs a --column NAME@RELATION; add one, or remove it");
    }
    options.relation_column = *name;
  }
  options.keep_going = throw_if_stopped;
  return options;
}

void report(const detail::VocabularyCounts& counts, const std::string& folder) {
  fmt::print("Wrote {} of {} entities to {}, with {} of their {} uses\nnum_embeddings: {}\n",
             counts.kept_entities, counts.entities, folder, counts.kept_uses, counts.uses,
             counts.kept_entities);
  if (counts.kept_entities == counts.entities) return;
  print_notice(
      "for the entities that are left out, set the table's unknown_ids to drop, or to modulo with "
      "a larger num_embeddings");
}

}  // namespace

int data_vocab(const Registry& registry, const Words& words) {
  using enum Option::Value;
  const CommandLine line(
      "data vocab",
      "Gives a table's entities their rows, the most frequent first. An INPUT is a Parquet file, a "
      "folder or a pattern.",
      {{"output", "A new folder, for the table's `vocab`", required, "FOLDER", 'o'},
       {"column",
        "Ids or lists of them; once for each. NAME@A,B counts only edges of those relations",
        required, "NAME"},
       {"relation_column", "The column of the relations; `rel` by default", required, "NAME"},
       {"min_count", "Leave out entities that occur less often", required, "N"},
       {"max_size", "Keep only so many of the most frequent", required, "N"}},
      words, "INPUT...");
  if (line.print_help(registry)) return 0;
  const detail::VocabularyOptions options = vocabulary_options(line);
  const std::string folder = detail::expand_home(line.value("output").value_or(""));
  if (folder.empty() || detail::is_url(folder)) {
    throw ConfigError("vocab writes a local folder; give --output FOLDER");
  }
  return unless_stopped([&] { report(detail::build_vocabulary(folder, options), folder); });
}

}  // namespace composer::cli
