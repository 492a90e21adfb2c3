#include <composer/embedding/detail/table_plan.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/divide_up.h>

namespace composer::detail {
namespace {

using enum TableSharding;

/// Every replica updates all the rows that a batch uses, which is cheap only if there are few.
constexpr int64_t most_replicated_rows = 1024;
constexpr int64_t most_replicated_bytes = 2 << 20;
/// In narrower slices, finding a row costs more than reading it.
constexpr int64_t least_slice_width = 32;
/// A split costs messages, so a rank may have this many times its share.
constexpr double tolerance = 1.1;
/// A description abridges longer lists of parts or ranks.
constexpr int most_listed = 8;

/// Memory and load, each as a fraction of all tables'.
struct Burden {
  double memory = 0;
  double load = 0;

  double greater() const { return std::max(memory, load); }
};

TablePart whole(const TableHparams& table) {
  return {share_of(table.num_embeddings, 0, 1), share_of(table.embedding_dim, 0, 1)};
}

std::vector<TablePart> cut(const TableHparams& table, TableSharding sharding, int ranks) {
  const auto [rows, columns] = whole(table);
  std::vector<TablePart> parts;
  if (sharding == row_wise) {
    const int64_t block = divide_up(rows.total, ranks);
    for (int64_t begin = 0; begin < rows.total; begin += block) {
      parts.push_back({{begin, std::min(begin + block, rows.total), rows.total}, columns});
    }
  } else if (sharding == column_wise) {
    const int64_t slices = std::min<int64_t>(ranks, columns.total);
    for (int64_t i = 0; i < slices; ++i) {
      parts.push_back({rows, share_of(columns.total, i, slices)});
    }
  } else {
    parts.assign(sharding == replicated ? ranks : 1, whole(table));
  }
  return parts;
}

int64_t bytes_of(const TableHparams& table, const TablePart& part, bool trains) {
  const int64_t width = part.columns.size();
  const RowRule rule = trains ? table.optimizer.rule().rule : RowRule::sgd;
  int64_t moments = is_adam(rule) ? width : 0;
  if (rule != RowRule::sgd) moments += is_rowwise(rule) ? 1 : width;
  const int64_t weight_bytes = table.data_type == TableType::fp16 ? 2 : 4;
  return part.rows.size() * ((width * weight_bytes) + (moments * 4));
}

/// Its parts have no ranks yet.
TablePlan plan_of(const TableHparams& table, TableSharding sharding, int ranks, bool trains) {
  TablePlan plan{sharding};
  for (const TablePart& part : cut(table, sharding, ranks)) {
    const double share_of_ids = sharding == replicated
                                    ? 1.0 / ranks
                                    : static_cast<double>(part.rows.size()) / part.rows.total;
    plan.parts.push_back({.part = part,
                          .bytes = bytes_of(table, part, trains),
                          .load = table.pooling_factor * share_of_ids * part.columns.size()});
  }
  return plan;
}

bool is_tiny(const TableHparams& table, bool trains) {
  return table.num_embeddings <= most_replicated_rows &&
         bytes_of(table, whole(table), trains) <= most_replicated_bytes;
}

/// Slices of columns share the work evenly, however popular some ids are. But under a row-wise
/// rule, each would need the whole gradient and its own copy of the moments.
TableSharding best_split(const TableHparams& table, int ranks) {
  const bool suits_columns =
      table.embedding_dim >= least_slice_width * ranks && !is_rowwise(table.optimizer.rule().rule);
  return suits_columns ? column_wise : row_wise;
}

/// Weighs parts against all of a collection's.
class Scale {
 public:
  explicit Scale(std::span<const TablePlan> plans) {
    for (const TablePlan& plan : plans) {
      for (const PlacedPart& part : plan.parts) {
        bytes_ += static_cast<double>(part.bytes);
        load_ += part.load;
      }
    }
  }

  Burden operator()(const PlacedPart& part) const {
    return {static_cast<double>(part.bytes) / bytes_, part.load / load_};
  }

 private:
  double bytes_ = 0;
  double load_ = 0;
};

/// Gives the parts to the ranks, largest first, each where it adds least to the sum of the squared
/// burdens. Returns what each rank then bears.
std::vector<Burden> deal(std::vector<TablePlan>& plans, int ranks, const Scale& weigh) {
  std::vector<TablePlan*> order(plans.size());
  std::ranges::transform(plans, order.begin(), [](TablePlan& plan) { return &plan; });
  std::ranges::stable_sort(order, std::greater(), [&](const TablePlan* plan) {
    return weigh(plan->parts.front()).greater();
  });

  std::vector<Burden> borne(ranks);
  std::vector<int> chosen(ranks);
  for (TablePlan* plan : order) {
    const Burden added = weigh(plan->parts.front());
    const auto last = chosen.begin() + std::ssize(plan->parts);
    std::iota(chosen.begin(), chosen.end(), 0);
    std::ranges::nth_element(chosen, last, {}, [&](int rank) {
      return std::pair((borne[rank].memory * added.memory) + (borne[rank].load * added.load), rank);
    });
    std::sort(chosen.begin(), last);
    for (size_t i = 0; PlacedPart& part : plan->parts) {
      part.rank = chosen[i++];
      borne[part.rank].memory += weigh(part).memory;
      borne[part.rank].load += weigh(part).load;
    }
  }
  return borne;
}

std::string describe_parts(const TablePlan& plan) {
  if (plan.sharding == replicated) return "on every rank";
  if (plan.sharding == table_wise) return fmt::format("on rank {}", plan.parts.front().rank);
  const bool by_rows = plan.sharding == row_wise;
  std::vector<std::string> places;
  places.reserve(plan.parts.size());
  for (const PlacedPart& placed : plan.parts) {
    const Share& share = by_rows ? placed.part.rows : placed.part.columns;
    places.push_back(fmt::format("{}-{} on rank {}", share.begin, share.end - 1, placed.rank));
  }
  if (places.size() > most_listed) {
    places = {places.front(), fmt::format("{} more parts", places.size() - 2), places.back()};
  }
  return fmt::format("{} {}", by_rows ? "rows" : "columns", fmt::join(places, ", "));
}

std::string describe_ranks(std::span<const double> bytes, std::span<const double> load) {
  if (bytes.size() > most_listed) {
    const auto [least_bytes, most_bytes] = std::ranges::minmax(bytes);
    const auto [least_load, most_load] = std::ranges::minmax(load);
    return fmt::format("  a rank holds {} to {}, and has {:.3g}% to {:.3g}% of the load",
                       format_bytes(least_bytes), format_bytes(most_bytes), 100 * least_load,
                       100 * most_load);
  }
  std::vector<std::string> lines;
  lines.reserve(bytes.size());
  for (size_t rank = 0; rank < bytes.size(); ++rank) {
    lines.push_back(fmt::format("  rank {} holds {}, and has {:.3g}% of the load", rank,
                                format_bytes(bytes[rank]), 100 * load[rank]));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace

std::vector<TablePlan> plan_tables(std::span<const TableHparams> tables, int ranks, bool trains) {
  std::vector<TablePlan> plans;
  plans.reserve(tables.size());
  for (const TableHparams& table : tables) {
    const TableSharding first_choice = is_tiny(table, trains) ? replicated : table_wise;
    plans.push_back(plan_of(table, table.sharding.value_or(first_choice), ranks, trains));
  }
  while (true) {
    const Scale weigh(plans);
    const std::vector<Burden> borne = deal(plans, ranks, weigh);
    size_t largest = plans.size();
    double its_burden = 0;
    for (size_t i = 0; i < plans.size(); ++i) {
      if (tables[i].sharding || plans[i].sharding != table_wise) continue;
      const PlacedPart& part = plans[i].parts.front();
      if (borne[part.rank].greater() * ranks > tolerance && weigh(part).greater() > its_burden) {
        largest = i;
        its_burden = weigh(part).greater();
      }
    }
    if (largest == plans.size()) return plans;
    plans[largest] = plan_of(tables[largest], best_split(tables[largest], ranks), ranks, trains);
  }
}

std::string describe_plans(std::span<const TableHparams> tables, std::span<const TablePlan> plans,
                           int ranks) {
  std::vector<std::string> titles;
  size_t widest = 0;
  for (const TableHparams& table : tables) {
    titles.push_back(
        fmt::format("{} ({} x {})", table.name, table.num_embeddings, table.embedding_dim));
    widest = std::max(widest, titles.back().size());
  }
  std::vector<std::string> lines;
  std::vector<double> bytes(ranks);
  std::vector<double> load(ranks);
  const Scale weigh(plans);
  for (size_t i = 0; i < plans.size(); ++i) {
    lines.push_back(fmt::format("  {:<{}}  {:<11}  {}", titles[i], widest,
                                name_of(plans[i].sharding), describe_parts(plans[i])));
    for (const PlacedPart& part : plans[i].parts) {
      bytes[part.rank] += static_cast<double>(part.bytes);
      load[part.rank] += weigh(part).load;
    }
  }
  lines.push_back(describe_ranks(bytes, load));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace composer::detail
