#include <composer/embedding/table_hparams.h>

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

namespace composer {

void PretrainedTable::describe(Schema& s) {
  s.field("emb_name", emb_name, "The table's name there").required();
  s.field("embedding_snapshot_uri", embedding_snapshot_uri,
          "A folder of torchsnapshot's, or a checkpoint")
      .required();
}

void TableHparams::describe(Schema& s) {
  s.field("name", name, "Also the name of the feature that it looks up").required();
  s.check(name.find('/') == std::string::npos, "name", "must not have a slash; rename the table");
  s.field("num_embeddings", num_embeddings, "Rows")
      .required()
      .at_least(1)
      .at_most(EmbeddingTable::max_rows);
  s.field("embedding_dim", embedding_dim, "Numbers in a row")
      .required()
      .at_least(1)
      .at_most(EmbeddingTable::max_width);
  s.field("optimizer", optimizer, "Its own update rule and schedule").required();
  s.field("data_type", data_type, "How the rows are stored. Sums and moments are always fp32");
  s.field("pooling", pooling, "How the rows of a sample's ids become one");
  s.field("pretrained", pretrained, "Where its first weights come from. Unset: they are random");
  s.field("vocab", vocab,
          "A folder of Parquet files that give each entity id its row. Unset: ids are rows");
  s.field("unknown_ids", unknown_ids,
          "For an id without a row: fail, take its remainder (with `vocab`, among the rows after "
          "the last entity's), or leave it out of its bag");
  s.field("sharding", sharding, "How ranks divide it. Unset: the planner chooses");
  s.field("pooling_factor", pooling_factor,
          "Ids in a sample, on average, by which the planner balances the ranks' work")
      .above(0)
      .at_most(1e9);
}

void EmbeddingsHparams::describe(Schema& s) {
  s.field("tables", tables, "One for each feature of ids").required().keyed_by("name");
  s.field("tables_to_log", tables_to_log, "Tables whose mean row norm is logged");
  s.field("keep_on_cpu", keep_on_cpu,
          "In a run on a GPU, leave the tables on the CPU, since they are too large for it");
  std::set<std::string_view> names;
  for (const TableHparams& table : tables) {
    if (names.insert(table.name).second) continue;
    s.check(false, "tables", fmt::format("has '{}' twice; rename one", table.name));
  }
  for (const std::string& name : tables_to_log) {
    if (names.contains(name)) continue;
    s.check(false, "tables_to_log",
            fmt::format("there is no table '{}'; choose from: {}", name, fmt::join(names, ", ")));
  }
}

}  // namespace composer
