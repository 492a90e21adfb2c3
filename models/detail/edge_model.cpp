#include <composer/models/detail/edge_model.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/divide_up.h>
#include <composer/base/error.h>
#include <composer/metrics/ranking.h>

namespace composer::detail {
namespace {

/// Bounds the memory of ranking, whatever the batch size.
constexpr int64_t most_scores_at_once = int64_t{1} << 21;

/// The Trainer keys the CPU's generator by the seed and the microbatch.
RandomStream stream_of_this_pass() {
  const at::Tensor bits = at::randint(std::numeric_limits<int64_t>::max(), {}, at::kLong);
  return RandomStream(RandomKey(bits.item<int64_t>()));
}

/// The first `count` of the rows after a shuffle, going round again if they are too few.
at::Tensor pick_rows(const at::Tensor& rows, int64_t count, RandomStream& random) {
  const Permutation order(rows.size(0), RandomKey(random()));
  std::vector<int64_t> places(count);
  for (int64_t i = 0; i < count; ++i) places[i] = order[i % rows.size(0)];
  return rows.index_select(0, at::tensor(places, at::kLong).to(rows.device()));
}

at::Tensor tables_for(const at::Tensor& ids, int64_t table) { return at::full_like(ids, table); }

}  // namespace

/// A batch on the CPU, sorted by relation.
struct EdgeModel::Edges {
  at::Tensor lhs;
  at::Tensor rel;
  at::Tensor rhs;
  /// Where each was in the batch.
  at::Tensor places;
  /// The relations that occur, and how often.
  std::vector<int64_t> relations;
  std::vector<int64_t> counts;

  at::Tensor in_batch_order(const at::Tensor& sorted) const {
    return sorted.index_select(0, places.argsort().to(sorted.device()));
  }
};

struct EdgeModel::Rows {
  /// [B, width].
  at::Tensor lhs;
  at::Tensor rhs;
  at::Tensor translated_rhs;
  /// [relations that occur, draws, width].
  at::Tensor drawn_lhs;
  at::Tensor translated_drawn_rhs;

  Outputs scores(const Edges& edges) const {
    const at::Tensor logits = edges.in_batch_order((lhs * translated_rhs).sum(1));
    return {{"logits", logits}, {"probabilities", logits.detach().sigmoid()}};
  }
};

EdgeModel::EdgeModel(const TwHINHparams& hparams)
    : Model(std::make_shared<torch::nn::Module>()),
      hparams_(hparams),
      entities_(network().register_module(
          "embeddings", std::make_shared<EmbeddingBagCollection>(hparams.embeddings))),
      candidates_(hparams.embeddings.tables.size()) {
  const at::Tensor random = at::rand(
      {std::ssize(hparams.relations), hparams.embeddings.tables.front().embedding_dim}, at::kFloat);
  // Noise would drown what trained tables know.
  translations_ =
      network().register_parameter("translations", is_pretrained() ? random.zero_() : random);
  for (const RelationHparams& relation : hparams.relations) {
    lhs_tables_.push_back(entities_.table_named(relation.lhs));
    const int64_t table = rhs_tables_.emplace_back(entities_.table_named(relation.rhs));
    if (candidates_[table].defined()) continue;
    candidates_[table] = entities_.fixed_sample(table, hparams.eval_candidates);
  }
}

int64_t EdgeModel::negatives_per_edge() const {
  return 2 * (hparams_.in_batch_negatives + hparams_.global_negatives);
}

EdgeModel::Edges EdgeModel::read_edges(const Batch& batch) const {
  const auto field = [&](const char* name) {
    const at::Tensor& values = batch[name];
    if (values.dim() == 1 && at::isIntegralType(values.scalar_type(), /*includeBool=*/false)) {
      return values.to(at::kCPU, at::kLong);
    }
    throw DataError("the edges' {} is {} of shape {}; give each edge one integer", name,
                    at::toString(values.scalar_type()), values.sizes());
  };
  const auto [rel, places] = field("rel").sort(/*stable=*/std::optional(true), /*dim=*/0);
  Edges edges{field("lhs").index_select(0, places), rel, field("rhs").index_select(0, places),
              places};
  for (const int64_t relation : std::span(rel.const_data_ptr<int64_t>(), rel.numel())) {
    if (relation < 0 || relation >= std::ssize(hparams_.relations)) {
      throw DataError("an edge has rel {}, but the model's relations count from 0 to {}; list all",
                      relation, hparams_.relations.size() - 1);
    }
    if (edges.relations.empty() || edges.relations.back() != relation) {
      edges.relations.push_back(relation);
      edges.counts.push_back(0);
    }
    ++edges.counts.back();
  }
  return edges;
}

EdgeModel::Rows EdgeModel::look_up(const Edges& edges, int64_t draws, RandomStream& random) const {
  std::vector<at::Tensor> ids{edges.lhs, edges.rhs};
  std::vector<at::Tensor> tables{at::tensor(lhs_tables_, at::kLong).index_select(0, edges.rel),
                                 at::tensor(rhs_tables_, at::kLong).index_select(0, edges.rel)};
  for (const auto* ends : {&lhs_tables_, &rhs_tables_}) {
    for (const int64_t relation : edges.relations) {
      ids.push_back(entities_.draw((*ends)[relation], draws, random));
      tables.push_back(tables_for(ids.back(), (*ends)[relation]));
    }
  }
  const at::Device device = translations_.device();
  const int64_t count = edges.rel.numel();
  const int64_t relations = std::ssize(edges.relations);
  const std::vector<at::Tensor> parts =
      entities_.look_up(at::cat(tables), at::cat(ids), device)
          .split_with_sizes({count, count, relations * draws, relations * draws});
  const auto translations_of = [&](const at::Tensor& rel) {
    return translations_.index_select(0, rel.to(device));
  };
  return {parts[0], parts[1], parts[1] + translations_of(edges.rel),
          parts[2].unflatten(0, {relations, draws}),
          parts[3].unflatten(0, {relations, draws}) +
              translations_of(at::tensor(edges.relations, at::kLong)).unsqueeze(1)};
}

at::Tensor EdgeModel::negative_logits(const Edges& edges, const Rows& rows,
                                      RandomStream& random) const {
  const std::vector<at::Tensor> lhs = rows.lhs.split_with_sizes(edges.counts);
  const std::vector<at::Tensor> rhs = rows.translated_rhs.split_with_sizes(edges.counts);
  const std::vector<at::Tensor> drawn_lhs = rows.drawn_lhs.unbind();
  const std::vector<at::Tensor> drawn_rhs = rows.translated_drawn_rhs.unbind();
  const auto others = [&](const at::Tensor& in_batch, const at::Tensor& drawn) {
    return at::cat({pick_rows(in_batch, hparams_.in_batch_negatives, random), drawn}).t();
  };
  std::vector<at::Tensor> by_relation;
  by_relation.reserve(lhs.size());
  for (size_t i = 0; i < lhs.size(); ++i) {
    by_relation.push_back(at::cat(
        {rhs[i].mm(others(lhs[i], drawn_lhs[i])), lhs[i].mm(others(rhs[i], drawn_rhs[i]))}, 1));
  }
  return edges.in_batch_order(at::cat(by_relation).to(at::kFloat));
}

// A translation adds the same to the scores of all candidates, and so is left out. Sums in float64
// are rounded to float32, so that equal rows tie in whatever order they were summed.
at::Tensor EdgeModel::rank(const Edges& edges, const Rows& rows) const {
  const at::NoGradGuard no_grad;
  const at::Device device = rows.lhs.device();
  const at::Tensor lhs = rows.lhs.to(at::kDouble);
  // An id that its table drops could never be recommended, yet its score of 0 might beat most.
  const at::Tensor scores = at::where(rows.rhs.any(1), (lhs * rows.rhs).sum(1).to(at::kFloat),
                                      -std::numeric_limits<double>::infinity());
  const at::Tensor tables = at::tensor(rhs_tables_, at::kLong).index_select(0, edges.rel);
  const at::Tensor ranks = lhs.new_empty({lhs.size(0)});
  for (int64_t table = 0; table < std::ssize(candidates_); ++table) {
    const at::Tensor members = (tables == table).nonzero().flatten().to(device);
    if (members.numel() == 0) continue;
    const at::Tensor ids = candidates_[table].to(device);
    const at::Tensor candidates =
        entities_.look_up(tables_for(candidates_[table], table), candidates_[table], device)
            .to(at::kDouble);
    const at::Tensor own_ids = entities_.canonical(table, edges.rhs).to(device).unsqueeze(1);
    for (const at::Tensor& some : members.split(divide_up(most_scores_at_once, ids.numel()))) {
      ranks.index_copy_(0, some,
                        ranks_among(scores.index_select(0, some),
                                    lhs.index_select(0, some).mm(candidates.t()).to(at::kFloat),
                                    own_ids.index_select(0, some) == ids));
    }
  }
  return edges.in_batch_order(ranks);
}

Outputs EdgeModel::forward(const Batch& batch) {
  RandomStream random = stream_of_this_pass();
  const Edges edges = read_edges(batch);
  const Rows rows = look_up(edges, hparams_.global_negatives, random);
  Outputs outputs = rows.scores(edges);
  outputs.set("negative_logits", negative_logits(edges, rows, random));
  if (!network().is_training() && hparams_.eval_candidates > 0) {
    outputs.set("ranks", rank(edges, rows));
  }
  return outputs;
}

Outputs EdgeModel::predict(const Batch& batch) {
  RandomStream unused{RandomKey()};
  const Edges edges = read_edges(batch);
  return look_up(edges, /*draws=*/0, unused).scores(edges);
}

// An edge's negatives together weigh as much as it does, and the mean is over all logits.
NamedTensors EdgeModel::loss(const Outputs& outputs, const Batch& /*batch*/) {
  const int64_t negatives = negatives_per_edge();
  at::Tensor sum = at::softplus(-outputs["logits"]).mean();
  if (negatives > 0) sum = sum + at::softplus(outputs["negative_logits"]).mean();
  return {{"total", sum / (1 + negatives)}};
}

Metrics EdgeModel::metrics() const {
  Metrics all;
  if (negatives_per_edge() > 0) all.push_back(std::make_shared<EdgeAUC>());
  if (hparams_.eval_candidates == 0) return all;
  all.push_back(std::make_shared<MRR>());
  for (const int64_t k : hparams_.hits_at) all.push_back(std::make_shared<HitsAt>(k));
  return all;
}

std::shared_ptr<const FeatureLayout> EdgeModel::features() const {
  FeatureLayout layout{.ids = entities_.features()};
  for (const RelationHparams& relation : hparams_.relations) {
    layout.relations.push_back({relation.name, relation.lhs, relation.rhs});
  }
  return std::make_shared<const FeatureLayout>(std::move(layout));
}

bool EdgeModel::is_pretrained() const {
  return std::ranges::all_of(hparams_.embeddings.tables,
                             [](const auto& table) { return table.pretrained.has_value(); });
}

}  // namespace composer::detail
