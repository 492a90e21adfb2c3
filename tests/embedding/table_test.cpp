#include <array>
#include <cmath>
#include <map>
#include <type_traits>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include <composer/base/error.h>
#include <composer/checkpoint/safetensors.h>
#include <composer/embedding/table.h>

#include <tests/kernels/reference.h>

#include <tests/support/test.h>

namespace composer::test::table_test {
namespace {

constexpr std::array all_rules{RowRule::sgd, RowRule::adagrad, RowRule::rowwise_adagrad,
                               RowRule::adam, RowRule::partial_rowwise_adam};

at::Tensor longs(const std::vector<int64_t>& values) { return at::tensor(values); }

JaggedTensor bags_of(const std::vector<int64_t>& ids, const std::vector<int64_t>& lengths) {
  return {longs(ids), longs(lengths)};
}

JaggedTensor random_bags(int64_t count, int64_t rows) {
  const at::Tensor lengths = at::randint(8, {count}, at::kLong);
  const auto ids = lengths.sum().item<int64_t>();
  return {at::randint(rows, {ids}, at::kLong), lengths, at::randn({ids})};
}

EmbeddingTable table_of(int64_t rows, int64_t width, RowRule rule,
                        TableType type = TableType::fp32) {
  return EmbeddingTable({"user", rows, width, type, Pooling::sum, {rule}});
}

at::Tensor pooled_by_aten(const EmbeddingTable& table, const JaggedTensor& bags) {
  return std::get<0>(at::embedding_bag(table.weight().to(at::kFloat), bags.values(),
                                       bags.offsets().slice(0, 0, -1), false, 0, false,
                                       bags.weights()));
}

/// The rules on a dense gradient, in float64.
struct Reference {
  explicit Reference(const EmbeddingTable& table)
      : optimizer(table.options().optimizer),
        weight(table.weight().to(at::kDouble)),
        first(at::zeros_like(weight)),
        second(at::zeros_like(weight)) {}

  void step(const JaggedTensor& bags, const at::Tensor& gradient, double lr) {
    const auto& [rule, eps, betas] = optimizer;
    const at::Tensor& ids = bags.values();
    const at::Tensor each = gradient.to(at::kDouble).repeat_interleave(bags.offsets().diff(), 0);
    const at::Tensor g =
        at::zeros_like(weight).index_add(0, ids, each * bags.weights().unsqueeze(1));
    const at::Tensor used = ids.bincount({}, weight.size(0)).unsqueeze(1) > 0;
    const at::Tensor square = detail::is_rowwise(rule) ? g.square().mean(1, true) : g.square();
    at::Tensor change = g;
    ++steps;
    if (detail::is_adam(rule)) {
      first = at::where(used, first.lerp(g, 1 - betas[0]), first);
      second = at::where(used, second.lerp(square, 1 - betas[1]), second);
      change = first / (1 - std::pow(betas[0], steps)) /
               ((second / (1 - std::pow(betas[1], steps))).sqrt() + eps);
    } else if (rule != RowRule::sgd) {
      second += square;
      change = g / (second.sqrt() + eps);
    }
    weight -= lr * change * used;
  }

  RowOptimizer optimizer;
  at::Tensor weight;
  at::Tensor first;
  at::Tensor second;
  int steps = 0;
};

TEST_CASE("lookups and updates are FBGEMM's") {
  const NamedTensors recorded = read_safetensors("tests/embedding/recorded.safetensors");
  const std::map<std::string, RowRule> rules{{"sgd", RowRule::sgd},
                                             {"adagrad", RowRule::adagrad},
                                             {"rowwise_adagrad", RowRule::rowwise_adagrad}};
  const auto check = [&](const std::string& rule, const std::string& pooling) {
    const std::string name = rule + "." + pooling;
    CAPTURE(name);
    EmbeddingTable table({.name = "user",
                          .num_embeddings = 12,
                          .embedding_dim = 20,
                          .pooling = pooling == "mean" ? Pooling::mean : Pooling::sum,
                          .optimizer = {rules.at(rule)}});
    table.weight().copy_(recorded.at("start"));
    at::Tensor pooled;
    for (const std::string step : {"0.", "1.", "2."}) {
      const JaggedTensor bags{recorded.at(step + "ids"), recorded.at(step + "lengths"),
                              pooling == "weighted" ? recorded.at(step + "weights") : at::Tensor()};
      pooled = table.lookup(bags);
      table.accumulate(bags, recorded.at(step + "gradient"));
      table.step(0.1);
    }
    CHECK(error_of(pooled, recorded.at(name + ".pooled")) < 1e-6);
    CHECK(error_of(table.weight(), recorded.at(name + ".end")) < 1e-6);
  };
  on_each_instruction_set([&] {
    for (const auto& [rule, ours] : rules) {
      for (const char* pooling : {"sum", "mean", "weighted"}) check(rule, pooling);
    }
  });
}

TEST_CASE("every rule follows its formula, at any width") {
  on_each_instruction_set([] {
    at::manual_seed(0);
    for (const RowRule rule : all_rules) {
      for (const int64_t width : {1, 16, 35, 147}) {
        CAPTURE(static_cast<int>(rule));
        CAPTURE(width);
        EmbeddingTable table = table_of(3000, width, rule);
        Reference reference(table);
        for (const double lr : {0.1, 0.05, 0.02}) {
          const JaggedTensor bags = random_bags(700, 3000);
          // Columns of a wider matrix, as the lookups of several tables give.
          const at::Tensor gradient = at::randn({700, width + 3}).slice(1, 3);
          table.accumulate(bags, gradient);
          table.step(lr);
          reference.step(bags, gradient, lr);
        }
        CHECK(error_of(table.weight(), reference.weight) < 1e-5);
        const JaggedTensor bags = random_bags(50, 3000);
        CHECK(error_of(table.lookup(bags), pooled_by_aten(table, bags)) < 1e-6);
      }
    }
  });
}

TEST_CASE("fp16 follows the formulas too, with any eps and betas") {
  on_each_instruction_set([] {
    at::manual_seed(0);
    for (const RowRule rule : all_rules) {
      CAPTURE(static_cast<int>(rule));
      RowOptimizer optimizer{rule};
      if (rule != RowRule::sgd) optimizer.eps = 0.5;
      if (detail::is_adam(rule)) optimizer.betas = {0.6, 0.8};
      EmbeddingTable table({"user", 50, 35, TableType::fp16, Pooling::sum, optimizer});
      Reference reference(table);
      const JaggedTensor bags = random_bags(20, 50);
      for (int step = 0; step < 2; ++step) {
        const at::Tensor gradient = at::randn({20, 35});
        reference.weight = table.weight().to(at::kDouble);
        table.accumulate(bags, gradient);
        table.step(0.1);
        reference.step(bags, gradient, 0.1);
        // One gap between fp16 numbers.
        CHECK(error_of(table.weight(), reference.weight) < 0x1p-10);
      }
      CHECK(error_of(table.lookup(bags), pooled_by_aten(table, bags)) < 1e-6);
    }
  });
}

TEST_CASE("rows that differ only in a high bit are each updated once") {
  constexpr int64_t high = 1 << 22;
  EmbeddingTable table = table_of(high + 1, 1, RowRule::adagrad);
  table.accumulate(bags_of({high, 0, high, 0, high}, {5}), at::ones({1, 1}));
  table.step(0.1);
  CHECK(table.second_moment()[0].item<float>() == 4);
  CHECK(table.second_moment()[high].item<float>() == 9);
}

TEST_CASE("the caller may reuse its ids, weights and gradient before the step") {
  EmbeddingTable table = table_of(3, 1, RowRule::sgd);
  table.weight().zero_();
  const JaggedTensor bags = bags_of({1}, {1}).with_weights(at::full({1}, 2.F));
  const at::Tensor gradient = at::full({1, 1}, 3.F);
  table.accumulate(bags, gradient);
  bags.values().fill_(2);
  bags.weights().fill_(5);
  gradient.fill_(7);
  table.step(1);
  CHECK(table.weight().flatten().equal(at::tensor({0.F, -6.F, 0.F})));
}

TEST_CASE("a restored table goes on as the first does") {
  CHECK_FALSE(std::is_copy_constructible_v<EmbeddingTable>);
  const JaggedTensor bags = random_bags(20, 50);
  const auto train = [&](EmbeddingTable& table) {
    table.accumulate(bags, table.lookup(bags));
    table.step(0.1);
  };
  EmbeddingTable first = table_of(50, 4, RowRule::adam, TableType::fp16);
  EmbeddingTable restored = table_of(50, 4, RowRule::adam, TableType::fp16);
  train(first);
  restored.prepare_moments();
  restored.weight().copy_(first.weight());
  restored.first_moment().copy_(first.first_moment());
  restored.second_moment().copy_(first.second_moment());
  restored.set_steps(first.steps());
  train(first);
  train(restored);
  CHECK(restored.weight().equal(first.weight()));
  CHECK_FAILS(Error, "steps must be at least 0, not -1", restored.set_steps(-1));
}

TEST_CASE("neither microbatches nor threads change a bit of the update") {
  const int threads = at::get_num_threads();
  const auto restore = c10::make_scope_exit([&] { at::set_num_threads(threads); });
  const JaggedTensor bags = random_bags(2000, 5000);
  const at::Tensor gradient = at::randn({2000, 8});
  const auto trained = [&](RowRule rule, TableType type, int parts) {
    at::set_num_threads(parts);
    EmbeddingTable table = table_of(5000, 8, rule, type);
    for (int64_t begin = 0; begin < 2000; begin += 2000 / parts) {
      const int64_t end = begin + (2000 / parts);
      table.accumulate(bags.slice(begin, end), gradient.slice(0, begin, end));
    }
    table.step(0.1);
    return table.lookup(bags);
  };
  for (const RowRule rule : all_rules) {
    for (const TableType type : {TableType::fp32, TableType::fp16}) {
      CHECK(trained(rule, type, 1).equal(trained(rule, type, 4)));
    }
  }
}

TEST_CASE("a gradient may be some columns of a wider one, for short bags and for long") {
  const at::Tensor gradient = at::arange(3 * 20, at::kFloat).view({3, 20}).narrow(1, 5, 8);
  for (const int64_t length : {1, 9}) {
    EmbeddingTable table = table_of(3, 8, RowRule::sgd);
    table.weight().zero_();
    table.accumulate_views(
        {at::arange(3).repeat_interleave(length), at::full({3}, length, at::kLong)}, gradient);
    table.step(1);
    CHECK(table.weight().equal(gradient * -length));
  }
}

TEST_CASE("a part starts and changes as it does in the whole table") {
  constexpr Share rows{1700, 4100, 5000};
  constexpr Share columns{3, 22, 35};
  const auto cut = [&](const at::Tensor& whole) {
    const at::Tensor own = whole.slice(0, rows.begin, rows.end);
    return own.size(1) == 1 ? own : own.slice(1, columns.begin, columns.end);
  };
  const JaggedTensor drawn = random_bags(700, rows.size());
  const JaggedTensor bags = drawn.with_values(drawn.values() + rows.begin);
  const at::Tensor gradient = at::randn({700, 35});
  for (const RowRule rule : all_rules) {
    for (const TableType type : {TableType::fp32, TableType::fp16}) {
      EmbeddingTable whole = table_of(5000, 35, rule, type);
      EmbeddingTableOptions options = whole.options();
      options.part = {rows, columns};
      EmbeddingTable part(options);
      const Share wanted = part.gradient_columns();
      whole.accumulate(bags, gradient);
      part.accumulate(bags, gradient.slice(1, wanted.begin, wanted.end));
      EmbeddingTable::step_all({{{&whole, 0.1}, {&part, 0.1}}});
      CHECK(part.weight().equal(cut(whole.weight())));
      CHECK(part.lookup(bags).equal(whole.lookup(bags).slice(1, columns.begin, columns.end)));
      if (rule != RowRule::sgd) CHECK(part.second_moment().equal(cut(whole.second_moment())));
      CHECK_FAILS(Error, "only the rows 1700 to 4099", part.lookup(bags_of({1699}, {1})));
    }
  }
}

TEST_CASE("an id that comes twice is updated once") {
  EmbeddingTable table({.name = "user",
                        .num_embeddings = 2,
                        .embedding_dim = 2,
                        .optimizer = {.rule = RowRule::rowwise_adagrad, .eps = 0}});
  table.weight().fill_(1);
  table.accumulate(bags_of({0, 0, 1}, {1, 1, 1}), longs({1, 2, 2, 2, 0, 0}).view({3, 2}));
  table.step(0.1);
  // The sum is (3, 4). The other row's is 0, over an eps of 0.
  const double rate = 0.1 / std::sqrt(12.5);
  CHECK(table.second_moment()[0].item<float>() == 12.5F);
  CHECK(error_of(table.weight().flatten(), at::tensor({1 - (3 * rate), 1 - (4 * rate), 1., 1.})) <
        1e-6);
}

TEST_CASE("empty bags, no bags and forgotten gradients change nothing") {
  EmbeddingTable table = table_of(10, 4, RowRule::adam);
  const at::Tensor before = table.weight().clone();
  CHECK(table.lookup(bags_of({}, {0, 0})).equal(at::zeros({2, 4})));
  CHECK(table.lookup(bags_of({}, {})).size(0) == 0);
  table.accumulate(bags_of({3}, {1}), at::ones({1, 4}));
  table.zero_grad();
  table.accumulate(bags_of({}, {0, 0}), at::ones({2, 4}));
  table.accumulate(bags_of({}, {}), at::ones({0, 4}));
  table.step(0.1);
  CHECK(table.weight().equal(before));
}

TEST_CASE("the first weights are uniform, and differ between rows and tables") {
  const at::Tensor weight = table_of(10'000, 8, RowRule::sgd).weight();
  CHECK(weight.abs().max().item<double>() <= 0.01);
  CHECK(weight.std().item<double>() == doctest::Approx(0.01 / std::sqrt(3)).epsilon(0.01).scale(0));
  CHECK(std::get<0>(at::unique_dim(weight, 0)).size(0) == 10'000);
  CHECK_FALSE(EmbeddingTable({"item", 10'000, 8}).weight().equal(weight));
}

TEST_CASE("fp16 sums in fp32") {
  on_each_instruction_set([] {
    EmbeddingTable table = table_of(1, 3, RowRule::sgd, TableType::fp16);
    table.weight().fill_(1);
    const JaggedTensor bag{at::zeros({4096}, at::kInt), longs({4096})};
    CHECK(table.lookup(bag).equal(at::full({1, 3}, 4096.F)));
    table.accumulate(bag, at::ones({1, 3}));
    table.step(1.0 / 1024);
    CHECK(table.weight().eq(-3).all().item<bool>());
  });
}

TEST_CASE("fp16 keeps, on average, updates of less than half its precision") {
  on_each_instruction_set([] {
    // A start, and the gap above its magnitude. The last is subnormal.
    for (const auto [start, gap] :
         {std::array{1.0, 0x1p-10}, {-96.0, -0x1p-4}, {0x1p-22, 0x1p-24}}) {
      EmbeddingTable table = table_of(1000, 100, RowRule::sgd, TableType::fp16);
      table.weight().fill_(start);
      table.accumulate({at::arange(1000, at::kLong), longs({1000})}, at::full({1, 100}, -gap / 4));
      table.step(1);
      const at::Tensor moved = (table.weight().to(at::kDouble) - start) / gap;
      CHECK((moved.eq(0) | moved.eq(1)).all().item<bool>());
      // Five standard deviations of 100,000 draws.
      CHECK(std::abs(moved.mean().item<double>() - 0.25) < 0.007);
    }
  });
}

TEST_CASE("a table refuses what it cannot look up, by name") {
  EmbeddingTable table = table_of(10, 4, RowRule::sgd);
  CHECK_FAILS(Error, "'user' has the id 10, but its table has only the rows 0 to 9",
              table.lookup(bags_of({1, 10}, {2})));
  CHECK_FAILS(Error, "the id -1", table.accumulate(bags_of({-1}, {1}), at::ones({1, 4})));
  CHECK_FAILS(Error, "a vector of integers", table.lookup({at::ones({1}), longs({1})}));
  CHECK_FAILS(Error, "1 values, but weights of [2]",
              table.lookup(bags_of({1}, {1}).with_weights(at::ones({2}))));
  CHECK_FAILS(Error, "is [1, 4], but its gradient is [1, 3]",
              table.accumulate(bags_of({1}, {1}), at::ones({1, 3})));
  CHECK_FAILS(Error, "'user' has no gradient", table.accumulate(bags_of({1}, {1}), at::Tensor()));
  CHECK_FAILS(ConfigError, "lr must be at least 0", table.step(-1));
  const EmbeddingTable mean({"user", 10, 4, TableType::fp32, Pooling::mean});
  CHECK_FAILS(Error, "need the pooling sum",
              mean.lookup(bags_of({1}, {1}).with_weights(at::ones({1}))));

  CHECK_FAILS(ConfigError, "'user': num_embeddings must be from 1", table_of(0, 4, RowRule::sgd));
  const auto with = [](const RowOptimizer& optimizer) {
    return EmbeddingTable({"user", 10, 4, TableType::fp32, Pooling::sum, optimizer});
  };
  CHECK_FAILS(ConfigError, "sgd has no eps", with({.eps = 1}));
  CHECK_FAILS(ConfigError, "only Adam has betas", with({.betas = {0.5, 0.5}}));
  CHECK_FAILS(ConfigError, "below 1", with({.rule = RowRule::adam, .betas = {0.5, 1}}));
}

}  // namespace
}  // namespace composer::test::table_test
