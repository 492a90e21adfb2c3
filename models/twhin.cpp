#include <composer/models/twhin.h>

#include <algorithm>
#include <set>
#include <string_view>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/models/detail/edge_model.h>
#include <composer/models/detail/recommender.h>

namespace composer {
namespace {

constexpr int64_t most_negatives = 1'000'000;

void check_relations(Schema& s, const TwHINHparams& hparams) {
  std::set<std::string_view> tables;
  for (const auto& table : hparams.embeddings.tables) tables.insert(table.name);
  std::set<std::string_view> unused = tables;
  std::set<std::string_view> names;
  for (const RelationHparams& relation : hparams.relations) {
    if (!names.insert(relation.name).second) {
      s.check(false, "relations", fmt::format("has '{}' twice; rename one", relation.name));
    }
    for (const std::string& end : {relation.lhs, relation.rhs}) {
      unused.erase(end);
      if (end.empty() || tables.empty() || tables.contains(end)) continue;
      return s.check(false, "relations",
                     fmt::format("'{}' needs a table '{}'; add it, or choose from: {}",
                                 relation.name, end, fmt::join(tables, ", ")));
    }
  }
  if (hparams.relations.empty() || unused.empty()) return;
  s.check(false, "embeddings",
          fmt::format("no relation has the table '{}' at an end; remove it", *unused.begin()));
}

}  // namespace

void RelationHparams::describe(Schema& s) {
  s.field("name", name, "What its edges mean").required();
  s.field("lhs", lhs, "The table of their left ends").required();
  s.field("rhs", rhs, "The table of their right ends").required();
  s.field("operator", rhs_operator, "What it does to a right end");
}

void TwHINHparams::describe(Schema& s) {
  s.field("embeddings", embeddings, "A table for each kind of entity, all of one width").required();
  s.field("relations", relations, "The kinds of edge, which an edge's rel counts from 0")
      .required()
      .keyed_by("name");
  s.field("in_batch_negatives", in_batch_negatives,
          "Each end of an edge is replaced by this many ends of its relation in the microbatch")
      .at_least(0)
      .at_most(most_negatives);
  s.field("global_negatives", global_negatives, "And by this many uniform draws from its table")
      .at_least(0)
      .at_most(most_negatives);
  s.field("eval_candidates", eval_candidates,
          "A right end is ranked among all entities of its table, or a fixed sample of this many "
          "if there are more. 0: no ranking")
      .at_least(0);
  s.field("hits_at", hits_at, "Report the share of the ranks that are at most each of these")
      .at_least(1);
  s.check(eval_candidates != 0 || hits_at.empty() || hits_at == TwHINHparams().hits_at, "hits_at",
          "needs ranks; remove it, or raise eval_candidates");
  s.check(std::set(hits_at.begin(), hits_at.end()).size() == hits_at.size(), "hits_at",
          "has a number twice; remove one");
  s.unsupported("translation_optimizer",
                "the run's optimizer trains the translations; write optimizers: {sgd: {lr: ...}} "
                "at the top level, with schedulers in place of learning_rate");
  detail::check_same_width(s, embeddings);
  check_relations(s, *this);
}

std::shared_ptr<Model> TwHIN::build(const TwHINHparams& hparams, const DataShape& data) {
  const auto& own = data.features;
  if (own && own->relations.empty() && (own->dense + own->binary > 0 || !own->tasks.empty())) {
    throw ConfigError(
        "twhin learns from edges, and the dataset has examples with features; use the dataset "
        "parquet_edges, or the model dlrm or masknet");
  }
  return std::make_shared<detail::EdgeModel>(hparams);
}

}  // namespace composer
