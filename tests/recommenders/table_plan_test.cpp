#include <algorithm>
#include <numeric>
#include <random>
#include <utility>

#include <composer/embedding/detail/table_plan.h>

#include <tests/support/test.h>

namespace composer::detail::table_plan_test {
namespace {

using enum TableSharding;
using Tables = std::vector<TableHparams>;
using Numbers = std::vector<int64_t>;

TableHparams sized(int64_t rows, int64_t width, double pooling_factor = 1) {
  return {.name = "table",
          .num_embeddings = rows,
          .embedding_dim = width,
          .optimizer = {.sgd = TableSgd{.lr = 1}},
          .pooling_factor = pooling_factor};
}

TableHparams pinned(TableHparams table, TableSharding sharding) {
  table.sharding = sharding;
  return table;
}

std::vector<TablePlan> plan(const Tables& tables, int ranks) {
  return plan_tables(tables, ranks, /*trains=*/true);
}

/// For each table its rank, or -1 if it has several parts.
Numbers homes(const Tables& tables, int ranks) {
  Numbers found;
  for (const TablePlan& each : plan(tables, ranks)) {
    found.push_back(each.parts.size() == 1 ? each.parts.front().rank : -1);
  }
  return found;
}

Numbers sizes(const TablePlan& table, Share TablePart::* side) {
  Numbers found;
  for (const PlacedPart& placed : table.parts) found.push_back((placed.part.*side).size());
  return found;
}

TEST_CASE("the planner keeps tables whole while that balances memory and load") {
  CHECK(homes(Tables(4, sized(9000, 16)), 2) == Numbers{0, 1, 0, 1});
  CHECK(homes({sized(4000, 16), sized(8000, 16, 2), sized(4000, 16)}, 2) == Numbers{1, 0, 1});
  // By memory alone, both busy tables would be on rank 0.
  const TableHparams busy = sized(9000, 16, 10);
  CHECK(homes({busy, sized(9000, 16), busy, sized(9000, 16)}, 2) == Numbers{0, 0, 1, 1});
}

TEST_CASE("the planner splits a table with too much of the memory or of the load") {
  const TableHparams usual = sized(9000, 16);
  CHECK(homes({usual, sized(900'000, 16), usual}, 2) == Numbers{0, -1, 1});
  CHECK(homes({usual, sized(9000, 16, 100), usual}, 2) == Numbers{0, -1, 1});
  CHECK(homes({usual, usual, usual}, 2) == Numbers{-1, 0, 1});

  TableHparams wide = sized(9000, 128);
  CHECK(plan({wide}, 4).front().sharding == column_wise);
  CHECK(plan({wide}, 5).front().sharding == row_wise);
  wide.optimizer = {.rowwise_adagrad = TableAdagrad{.lr = 1}};
  CHECK(plan({wide}, 4).front().sharding == row_wise);
}

TEST_CASE("the planner replicates only tiny tables") {
  CHECK(plan({sized(1024, 512)}, 3).front().sharding == replicated);
  CHECK(plan({sized(1025, 4)}, 3).front().sharding != replicated);
  CHECK(plan({sized(1024, 513)}, 3).front().sharding != replicated);
}

TEST_CASE("the planner obeys pins, and fits the other tables around them") {
  for (const TableSharding sharding : {table_wise, row_wise, column_wise, replicated}) {
    CHECK(plan({pinned(sized(10, 4), sharding)}, 2).front().sharding == sharding);
    CHECK(plan({pinned(sized(900'000, 4), sharding)}, 2).front().sharding == sharding);
  }
  const TableHparams usual = sized(9000, 16);
  CHECK(homes({usual, pinned(sized(900'000, 16, 9), table_wise), usual}, 2) == Numbers{1, 0, 1});
}

TEST_CASE("a table with fewer rows or columns than ranks leaves the busiest ranks out") {
  const auto rows = [](int64_t count) {
    return sizes(plan({pinned(sized(count, 4), row_wise)}, 4).front(), &TablePart::rows);
  };
  CHECK(rows(10) == Numbers{3, 3, 3, 1});
  CHECK(rows(5) == Numbers{2, 2, 1});
  CHECK(rows(1) == Numbers{1});

  const auto plans =
      plan({pinned(sized(9000, 16), table_wise), pinned(sized(10, 2), column_wise)}, 3);
  CHECK(sizes(plans[1], &TablePart::columns) == Numbers{1, 1});
  CHECK(plans[1].parts[0].rank == 1);
  CHECK(plans[1].parts[1].rank == 2);
}

TEST_CASE("a part's memory counts its optimizer's state in training") {
  const auto bytes = [](const TableOptimizer& optimizer, TableType type, bool trains) {
    TableHparams table = pinned(sized(100, 16), column_wise);
    table.optimizer = optimizer;
    table.data_type = type;
    return plan_tables({&table, 1}, 2, trains).front().parts.front().bytes;
  };
  using enum TableType;
  CHECK(bytes({.sgd = TableSgd{}}, fp32, true) == 3200);
  CHECK(bytes({.adagrad = TableAdagrad{}}, fp32, true) == 6400);
  CHECK(bytes({.rowwise_adagrad = TableAdagrad{}}, fp32, true) == 3600);
  CHECK(bytes({.adam = TableAdam{}}, fp16, true) == 8000);
  CHECK(bytes({.partial_rowwise_adam = TableAdam{}}, fp16, true) == 5200);
  CHECK(bytes({.adam = TableAdam{}}, fp16, false) == 1600);
}

TEST_CASE("any plan covers each table once, and gives no rank a tenth more than its share") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same tables every time.
  for (int trial = 0; trial < 200; ++trial) {
    CAPTURE(trial);
    const int ranks = 2 + (trial % 7);
    Tables tables(1 + (random() % 30));
    for (TableHparams& table : tables) {
      table = sized(2000 << (random() % 12), 4 << (random() % 7), 1 << (random() % 6));
    }
    std::vector<double> bytes(ranks);
    std::vector<double> load(ranks);
    for (size_t i = 0; const TablePlan& each : plan(tables, ranks)) {
      int64_t numbers = 0;
      int last_rank = -1;
      for (const PlacedPart& placed : each.parts) {
        REQUIRE(placed.rank > std::exchange(last_rank, placed.rank));
        numbers += placed.part.rows.size() * placed.part.columns.size();
        bytes.at(placed.rank) += placed.bytes;
        load.at(placed.rank) += placed.load;
      }
      CHECK(numbers == tables[i].num_embeddings * tables[i].embedding_dim);
      ++i;
    }
    for (const auto& borne : {bytes, load}) {
      CHECK(std::ranges::max(borne) * ranks <= 1.1001 * std::reduce(borne.begin(), borne.end()));
    }
  }
}

TEST_CASE("a plan's description names each part and each rank's memory") {
  Tables tables{pinned(sized(10, 10), replicated), pinned(sized(20, 10), table_wise),
                pinned(sized(5, 10), row_wise), pinned(sized(10, 20), column_wise)};
  tables[0].name = "a";
  // Rank 0 has 400 + 800 + 120 + 400 bytes, and 5 + 10 + 6 + 10 of a load of 50.
  CHECK(describe_plans(tables, plan(tables, 2), 2) ==
        "  a (10 x 10)      replicated   on every rank\n"
        "  table (20 x 10)  table_wise   on rank 0\n"
        "  table (5 x 10)   row_wise     rows 0-2 on rank 0, 3-4 on rank 1\n"
        "  table (10 x 20)  column_wise  columns 0-9 on rank 0, 10-19 on rank 1\n"
        "  rank 0 holds 1.72 kB, and has 62% of the load\n"
        "  rank 1 holds 880 B, and has 38% of the load");
}

TEST_CASE("a plan's description stays short on many ranks") {
  const Tables tables{pinned(sized(1000, 10), row_wise), pinned(sized(5, 10), table_wise)};
  // Each rank has 400 bytes and 0.1 of a load of 20, and one has 200 bytes and 10 more.
  CHECK(describe_plans(tables, plan(tables, 100), 100) ==
        "  table (1000 x 10)  row_wise     rows 0-9 on rank 0, 98 more parts, 990-999 on rank 99\n"
        "  table (5 x 10)     table_wise   on rank 0\n"
        "  a rank holds 400 B to 600 B, and has 0.5% to 50.5% of the load");
}

}  // namespace
}  // namespace composer::detail::table_plan_test
